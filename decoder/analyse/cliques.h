/* Joins each process's communicators into the job's: a clique is all the ranks of one. */
#pragma once

#include "decoder/model/process.h"

struct member {
    const struct process *process;
    size_t process_index; /* in the job */
    const struct communicator *communicator;
    struct clique *clique;
    int rank;     /* in the clique; -1 if that takes a trace which is missing */
    int job_rank; /* -1 if unknown */
};

struct clique {
    size_t index;
    enum trace_comm_origin origin;
    const struct clique *parent;
    int size;                      /* 0 if unknown */
    LIST(struct member *) members; /* those that left a trace, by rank */
    const char *name;              /* that the job gave it, or NULL */
};

struct cliques {
    /* Parents first. Ranks that took no part in a split form a clique too, with color -1. */
    LIST(struct clique *) all;
    struct member **members; /* by the process's index, then the communicator's */
};

/* Everything points into the job or the arena. */
void cliques_build(struct arena *arena, const struct job *job, struct cliques *cliques);

/* NULL if that rank left no trace. */
struct member *clique_member(const struct clique *clique, int rank);

/* Whether every rank left a trace. */
bool clique_is_whole(const struct clique *clique);
