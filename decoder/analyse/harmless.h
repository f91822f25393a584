/* Calls that are known to fail in healthy runs. The list supports what happened next and never
 * overrules it: a failure that a later retry cured needs no entry. */
#pragma once

#include "decoder/model/verdict.h"

struct harmless {
    const char *calls; /* patterns with *, between spaces */
    int codes[4];      /* none for any */
    bool in_nccl;      /* only where NCCL makes the call */
    const char *under; /* only under a function with one of these phrases in its name, or NULL */
    bool (*when)(const struct process *, const struct call *); /* a last condition, or NULL */
    bool degrades;      /* the job goes on without a feature */
    const char *reason; /* one sentence */
};

const struct harmless *harmless_find(const struct process *process, const struct call *call);

/* Whether a cuMemCreate asks for host memory. */
bool harmless_asks_for_host_memory(const struct call *call);
