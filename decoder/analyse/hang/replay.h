/*
 * A trace shows only the completions that the job asked about. To find where the GPUs really stand,
 * this lets every meeting end that can: each rank arrives at its steps in the order of its streams.
 */
#pragma once

#include "decoder/analyse/hang/meeting.h"

enum replay_order {
    REPLAY_BY_STREAM,
    REPLAY_BY_RANK, /* as if a GPU ran one launch at a time, which it may */
};

/* Sets each step's `arrived` and each meeting's `done`. The meetings must be newly built. */
void replay(struct arena *arena, const struct job *job, struct meetings *meetings,
            enum replay_order order);
