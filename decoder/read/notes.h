/* What the reader has to tell of its inputs, as lines in the job's notes. */
#pragma once

#include "decoder/read/runs.h"

/* Names the runs other than `chosen`. */
void notes_add_runs(struct job *job, const struct runs *runs, const struct run *chosen);

/* Says how many of the job's traces are only summaries. */
void notes_add_summaries(struct job *job);
