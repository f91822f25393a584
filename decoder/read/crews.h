/* The first step in sorting processes into runs. A crew is a set of processes that certainly ran
 * together: they shared a communicator, or one is a helper that another started. */
#pragma once

#include "decoder/model/process.h"

struct member {
    struct process *process;
    struct member *parent; /* the traced process that started it, or that it was before an exec */
    struct member *link;   /* towards the member that stands for its crew */
    struct member *older_orphan; /* of the same parent */
    struct crew *crew;
    int label;     /* its rank label, or -1 */
    int nccl_rank; /* in its widest communicator, or -1 if it created none */
    int nccl_size;
    int nccl_rank_count; /* how many of that communicator's ranks it holds */
    bool helper;         /* it created no communicator, and has its parent's label or none */
};

struct crew {
    LIST(struct member *) members; /* oldest first */
    int64_t start_ns, end_ns;
    int width;     /* of its widest communicator, or 0 */
    bool labelled; /* with a rank */
};

struct crews {
    LIST(struct crew *) all;
};

/* The processes must be sorted by their start. The result lives in the arena. */
struct crews crews_form(struct arena *arena, struct process **processes, size_t count);
