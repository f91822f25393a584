/*
 * Records communicators and their operations, and infers what has finished from the job's own
 * queries and synchronisations. It makes no GPU call. Thread-safe; the other headers in this folder
 * need `collectives_lock`. Streams and events cost no lock while no operation is unfinished.
 */
#pragma once

#include "preload/call/call.h"

struct collectives_thread {
    int device;
    uint32_t group_depth;
    uint64_t group; /* the number of the open group's first operation, or 0 */
    bool group_makes_communicators;
};

static inline bool collectives_follow(enum api_action action)
{
    return action == API_ACTION_GRAPH_LAUNCH ||
           (action >= API_ACTION_BEGIN_CAPTURE && action != API_ACTION_OPEN_VERBS_DEVICE);
}

/* Around each recorded call that it follows. Entry must have set its site, time and depth. */
void collectives_enter(struct call *call, struct collectives_thread *thread);
void collectives_leave(struct call *call, struct collectives_thread *thread);
