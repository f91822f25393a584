/* Adds a log's processes to a job that may hold the same ones from their traces. */
#pragma once

#include "decoder/model/process.h"

struct join_counts {
    size_t added, known, foreign; /* foreign: left out, as being of another run than the traces */
};

/* Takes over the processes. */
struct join_counts join_processes(struct job *job, struct process **processes, size_t count);
