/* A meeting is something that ranks must all come to: a collective, a transfer, or an init. */
#pragma once

#include "decoder/analyse/cliques.h"

enum meeting_kind {
    MEETING_COLLECTIVE,
    MEETING_TRANSFER, /* a send and its receive */
    MEETING_JOIN,     /* the making of a communicator */
};

/* One rank's part in a meeting. */
struct step {
    struct meeting *meeting;
    struct member *member;
    const struct operation *operation; /* NULL in a join */
    bool arrived;                      /* nothing that the rank issued earlier holds it back */
};

enum disagreement {
    DISAGREE_NOT,
    DISAGREE_OPERATION,
    DISAGREE_TYPE,
    DISAGREE_SIZE,
    DISAGREE_ROOT,
    DISAGREE_RANK_COUNT,
    DISAGREE_RANK, /* two claim the same one */
};

struct meeting {
    enum meeting_kind kind;
    /* For the join of a split, a shrink or a grow, the first of the cliques that come of it. */
    const struct clique *clique;
    uint64_t sequence;
    int sender, receiver;
    LIST(struct step *) steps;
    enum disagreement disagreement;
    bool lacking;           /* a rank never issued its part */
    size_t steps_to_arrive; /* of those that were issued */
    bool done;              /* nothing keeps it from ending */
};

struct itinerary {
    LIST(struct step) steps; /* one process's, in the order issued */
};

struct meetings {
    LIST(struct meeting *) all;
    struct itinerary *itineraries; /* by the process's index */
    uint64_t *finished;            /* by the clique's index: the last that any rank saw finish */
};

/* The meetings that some rank is not known to have finished. */
void meetings_build(struct arena *arena, const struct job *job, const struct cliques *cliques,
                    struct meetings *meetings);

/* Whether the member has yet to issue its part of a collective or a transfer. */
bool meeting_lacks(const struct meeting *meeting, const struct member *member);

/* How many transfers a rank has issued to, or from, a peer. */
uint64_t member_transfers(const struct member *member, int peer, bool sends);

static inline enum api_action operation_action(const struct operation *operation)
{
    return operation->site->function->action;
}

/* In what two ranks' parts of one meeting differ. */
enum disagreement operations_compare(const struct operation *one, const struct operation *other);
