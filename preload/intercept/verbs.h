/* The door to ibv_poll_cq, ibv_post_send and ibv_post_recv. They are inline functions that jump
 * through a table in the opened device, so that table is where they can be seen. Thread-safe. */
#pragma once

#include "preload/call/call.h"

/* For a call into libibverbs that has returned. It may change errno. */
void verbs_observe(const struct call *call);
