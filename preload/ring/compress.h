/* Moves sealed blocks into the ring. */
#pragma once

/* Compresses one batch if one is ready and no other thread is at it. Needs 32 KiB of stack. */
void compress_batch(void);
