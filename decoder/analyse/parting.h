/* Finds where the ranks of each communicator part. */
#pragma once

#include "decoder/model/parting.h"

/* Everything points into the job or the arena. */
void partings_build(struct arena *arena, const struct job *job, struct partings *partings);
