/* Python stacks in the trace. Thread-safe; a stack that has been seen before takes no lock. */
#pragma once

#include "include/collectives.h"
#include "preload/ring/kept.h"

/* A stack's id is that of its innermost TRACE_PYTHON_FRAME, or 0. This gives the calling thread's,
 * and returns false if it has yet to be stored. */
bool python_find_own(enum kept_room room, uint32_t *id);

/* These two need 8 KiB of stack. */
uint32_t python_store_own(enum kept_room room);
void python_store_threads(struct trace_python_threads *threads,
                          enum kept_room room); /* not its time */
