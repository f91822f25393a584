/* Where each Python thread is. For the helper thread alone, without the lock. */
#pragma once

#include <stdint.h>

void snapshot_take(uint64_t now);

/* Takes one when half of LIBTRACE_STALL has passed since `last_work`, and each time that doubles. */
void snapshot_take_if_quiet(uint64_t last_work, uint64_t now);
