/* Notices stalls: stores them, says so on stderr, and reads the Python threads. */
#pragma once

#include "preload/call/function.h"

struct oldest_call {
    const struct function *function; /* NULL if no call that could stall is open */
    uint64_t time;
};

/* For each beat of the helper thread, and that thread alone. `gather` adds to the trace what
 * else a stall needs. */
void stall_watch(struct oldest_call oldest, void (*gather)(void));
