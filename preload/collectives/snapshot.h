/* Where each Python thread is. For the helper thread alone, without the lock. */
#pragma once

#include "preload/ring/kept.h"

void snapshot_take(uint64_t now, enum kept_room room);

/* Takes one when half of LIBTRACE_STALL has passed since `last_work`, and each time that doubles.
 */
void snapshot_take_if_quiet(uint64_t last_work, uint64_t now);
