/* Whether a process was still waiting when it was last seen, and for how long. */
#pragma once

#include "decoder/analyse/cliques.h"

/* Times are by the process's own clock. All is zero if it was not waiting. */
struct vigil {
    struct wait wait;
    bool stalled;            /* for LIBTRACE_STALL or longer */
    int64_t abort_ns;        /* when it gave up and aborted a communicator, or 0 */
    const struct call *call; /* the one that has not returned; NULL if it polls, or has given up */
    const struct site *site; /* of the call that it waits or polls with; may be NULL */
    struct stack *python;
};

struct vigil vigil_of(const struct process *process);

static inline int64_t vigil_duration(const struct vigil *vigil)
{
    return vigil->wait.until_ns - vigil->wait.since_ns;
}

/*
 * Whether `process` ended, or stopped recording, before the waiter had stalled, and well before the
 * waiter was last seen. Ranks finish making a communicator together, so where both are members of
 * one, that moment aligns their clocks. `its_member` may be NULL.
 */
bool vigil_outlived(const struct vigil *vigil, const struct member *waiter,
                    const struct process *process, const struct member *its_member);
