#include "decoder/analyse/hang/meeting.h"

#include <stdlib.h>

#include "decoder/base/map.h"
#include "decoder/base/text.h"

/* It is hashed, so it has no padding. */
struct meeting_key {
    uint64_t kind, clique, sequence;
    int32_t sender, receiver;
};

struct builder {
    struct arena *arena;
    const struct cliques *cliques;
    struct meetings *meetings;
    struct map by_key;
};

/* By ncclDataType_t. */
static const uint8_t TYPE_SIZES[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

/* ncclBcast is ncclBroadcast, and so is ncclBroadcastConfig. */
static bool same_collective(const char *one, const char *other)
{
    one = text_same(one, "ncclBcast") ? "ncclBroadcast" : one;
    other = text_same(other, "ncclBcast") ? "ncclBroadcast" : other;
    size_t common = 0;
    while (one[common] && one[common] == other[common])
        common++;
    return (!one[common] || text_same(one + common, "Config")) &&
           (!other[common] || text_same(other + common, "Config"));
}

enum disagreement operations_compare(const struct operation *one, const struct operation *other)
{
    if (operation_action(one) == API_ACTION_GRAPH_LAUNCH ||
        operation_action(other) == API_ACTION_GRAPH_LAUNCH)
        return DISAGREE_NOT;
    bool is_collective = operation_action(one) == API_ACTION_COLLECTIVE;
    if (is_collective && !same_collective(one->site->function->name, other->site->function->name))
        return DISAGREE_OPERATION;
    if (is_collective && one->peer != other->peer)
        return DISAGREE_ROOT;
    if (one->data_type == other->data_type)
        return one->count == other->count ? DISAGREE_NOT : DISAGREE_SIZE;

    /* What is not reduced is moved as bytes, whatever the type is called. */
    bool reduces = one->reduction != TRACE_OP_ABSENT;
    if (reduces || one->data_type >= sizeof TYPE_SIZES || other->data_type >= sizeof TYPE_SIZES)
        return DISAGREE_TYPE;
    bool same_bytes =
        one->count * TYPE_SIZES[one->data_type] == other->count * TYPE_SIZES[other->data_type];
    return same_bytes ? DISAGREE_NOT : DISAGREE_TYPE;
}

static int compare_peer(const void *peer, const void *count)
{
    int one = *(const int *)peer;
    int other = ((const struct peer_count *)count)->peer;
    return (one > other) - (one < other);
}

uint64_t member_transfers(const struct member *member, int peer, bool sends)
{
    const struct communicator *communicator = member->communicator;
    if (!communicator->peers.count)
        return 0;
    const struct peer_count *count = bsearch(
        &peer, communicator->peers.items, communicator->peers.count, sizeof *count, compare_peer);
    if (!count)
        return 0;
    return sends ? count->sends : count->receives;
}

bool meeting_lacks(const struct meeting *meeting, const struct member *member)
{
    unsigned flags = member->communicator->flags;
    if (meeting->kind == MEETING_COLLECTIVE)
        return !(flags & TRACE_COMM_COLLECTIVES_UNCOUNTED) &&
               member->communicator->issued < meeting->sequence;
    if (flags & TRACE_COMM_PEERS_UNCOUNTED)
        return false;
    return (member->rank == meeting->sender &&
            member_transfers(member, meeting->receiver, true) < meeting->sequence) ||
           (member->rank == meeting->receiver &&
            member_transfers(member, meeting->sender, false) < meeting->sequence);
}

/* False for what meets nobody, or nobody who can be named. */
static bool key_of(const struct member *member, const struct operation *operation,
                   struct meeting_key *key)
{
    *key =
        (struct meeting_key){MEETING_COLLECTIVE, member->clique->index, operation->sequence, 0, 0};
    enum api_action action = operation_action(operation);
    if (!operation->sequence)
        return false;
    if (action != API_ACTION_SEND && action != API_ACTION_RECEIVE)
        return !(member->communicator->flags & TRACE_COMM_COLLECTIVES_UNCOUNTED);
    key->kind = MEETING_TRANSFER;
    key->sender = action == API_ACTION_SEND ? member->rank : operation->peer;
    key->receiver = action == API_ACTION_SEND ? operation->peer : member->rank;
    return member->rank >= 0 && !(member->communicator->flags & TRACE_COMM_PEERS_UNCOUNTED);
}

static struct meeting *open_meeting(struct builder *builder, const struct meeting_key *key,
                                    const struct clique *clique)
{
    void **slot = map_slot(&builder->by_key, key, sizeof *key);
    if (!*slot) {
        struct meeting *meeting = ARENA_NEW(builder->arena, struct meeting);
        *meeting = (struct meeting){.kind = key->kind,
                                    .clique = clique,
                                    .sequence = key->sequence,
                                    .sender = key->sender,
                                    .receiver = key->receiver};
        *slot = *LIST_ADD(builder->arena, &builder->meetings->all) = meeting;
    }
    return *slot;
}

/* The ranks of a parent all come to its split, whatever their color. */
static struct meeting_key join_key(const struct member *member)
{
    const struct clique *clique = member->clique;
    if (clique->origin != TRACE_COMM_SPLIT || !clique->parent)
        return (struct meeting_key){.kind = MEETING_JOIN, .clique = clique->index};
    return (struct meeting_key){MEETING_JOIN, clique->parent->index, member->communicator->ordinal,
                                1, 0};
}

static bool is_joining(const struct member *member)
{
    const struct communicator *communicator = member->communicator;
    if (communicator->flags & TRACE_COMM_ABORTED)
        return !communicator->ready_ns &&
               communicator->end_ns >= member->process->collectives.last_work_ns;
    return !communicator->ready_ns && !communicator->end_ns;
}

/* Each meeting must be open before the ranks that have finished it are added. */
static void open_meetings(struct builder *builder, const struct collectives *collectives,
                          struct member *members)
{
    for (size_t i = 0; i < collectives->communicators.count; i++) {
        struct meeting_key key = join_key(&members[i]);
        if (is_joining(&members[i]))
            open_meeting(builder, &key, members[i].clique);
    }
    for (size_t i = 0; i < collectives->operations.count; i++) {
        const struct operation *operation = &collectives->operations.items[i];
        const struct member *member = &members[operation->communicator->index];
        uint64_t *finished = &builder->meetings->finished[member->clique->index];
        struct meeting_key key;
        if (!key_of(member, operation, &key))
            continue;
        if (operation->state != OPERATION_FINISHED)
            open_meeting(builder, &key, member->clique);
        else if (key.kind == MEETING_COLLECTIVE && key.sequence > *finished)
            *finished = key.sequence;
    }
}

static void add_step(struct builder *builder, struct itinerary *itinerary,
                     const struct meeting_key *key, struct step step)
{
    step.meeting = map_get(&builder->by_key, key, sizeof *key);
    if (!step.meeting)
        return;
    struct step *stored = &itinerary->steps.items[itinerary->steps.count++];
    *stored = step;
    *LIST_ADD(builder->arena, &step.meeting->steps) = stored;
    step.meeting->steps_to_arrive += !step.arrived;
}

static void add_steps(struct builder *builder, const struct collectives *collectives,
                      struct member *members, struct itinerary *itinerary)
{
    size_t most = collectives->communicators.count + collectives->operations.count;
    itinerary->steps.items = arena_alloc(builder->arena, most * sizeof(struct step));
    itinerary->steps.capacity = most;
    for (size_t i = 0; i < collectives->communicators.count; i++) {
        struct meeting_key key = join_key(&members[i]);
        if (!(members[i].communicator->flags & TRACE_COMM_FAILED))
            add_step(builder, itinerary, &key,
                     (struct step){.member = &members[i], .arrived = true});
    }
    for (size_t i = 0; i < collectives->operations.count; i++) {
        const struct operation *operation = &collectives->operations.items[i];
        struct step step = {.member = &members[operation->communicator->index],
                            .operation = operation};
        step.arrived = operation->state == OPERATION_FINISHED ||
                       operation->state == OPERATION_IN_CALL ||
                       (operation->state == OPERATION_UNFINISHED && !operation->lane);
        struct meeting_key key;
        if (key_of(step.member, operation, &key))
            add_step(builder, itinerary, &key, step);
    }
}

static void judge_join(struct meeting *meeting)
{
    const struct clique *clique = meeting->clique;
    bool is_split = clique->origin == TRACE_COMM_SPLIT && clique->parent;
    const struct clique *invited = is_split ? clique->parent : clique;
    size_t expected = invited->size ? (size_t)invited->size : invited->members.count;
    meeting->lacking = meeting->steps.count < expected;
    for (size_t i = 1; i < clique->members.count && clique->origin == TRACE_COMM_INIT; i++) {
        const struct communicator *one = clique->members.items[i - 1]->communicator;
        const struct communicator *other = clique->members.items[i]->communicator;
        if (one->rank_count != other->rank_count)
            meeting->disagreement = DISAGREE_RANK_COUNT;
        else if (one->rank == other->rank && !meeting->disagreement)
            meeting->disagreement = DISAGREE_RANK;
    }
    /* No rank gets through before all have come, whichever traces are missing. */
    for (size_t i = 0; i < meeting->steps.count; i++)
        if (meeting->steps.items[i]->member->communicator->ready_ns)
            meeting->lacking = false;
}

static void judge_operation(struct meeting *meeting, const struct member *slowest)
{
    const struct operation *first = NULL;
    for (size_t i = 0; i < meeting->steps.count && !meeting->disagreement; i++) {
        const struct operation *operation = meeting->steps.items[i]->operation;
        if (first)
            meeting->disagreement = operations_compare(first, operation);
        else if (operation_action(operation) != API_ACTION_GRAPH_LAUNCH)
            first = operation;
    }
    if (meeting->kind == MEETING_COLLECTIVE) {
        meeting->lacking = slowest && meeting_lacks(meeting, slowest);
        return;
    }
    const struct member *sender = clique_member(meeting->clique, meeting->sender);
    const struct member *receiver = clique_member(meeting->clique, meeting->receiver);
    meeting->lacking = (sender && meeting_lacks(meeting, sender)) ||
                       (receiver && meeting_lacks(meeting, receiver));
}

static const struct member *slowest_of(const struct clique *clique)
{
    const struct member *slowest = NULL;
    for (size_t i = 0; i < clique->members.count; i++) {
        const struct member *member = clique->members.items[i];
        if (!(member->communicator->flags & TRACE_COMM_COLLECTIVES_UNCOUNTED) &&
            (!slowest || member->communicator->issued < slowest->communicator->issued))
            slowest = member;
    }
    return slowest;
}

void meetings_build(struct arena *arena, const struct job *job, const struct cliques *cliques,
                    struct meetings *meetings)
{
    *meetings = (struct meetings){
        .itineraries = arena_alloc(arena, job->processes.count * sizeof(struct itinerary)),
        .finished = arena_alloc(arena, cliques->all.count * sizeof(uint64_t)),
    };
    struct builder builder = {.arena = arena, .cliques = cliques, .meetings = meetings};
    for (size_t i = 0; i < job->processes.count; i++)
        open_meetings(&builder, &job->processes.items[i]->collectives, cliques->members[i]);
    for (size_t i = 0; i < job->processes.count; i++)
        add_steps(&builder, &job->processes.items[i]->collectives, cliques->members[i],
                  &meetings->itineraries[i]);
    map_free(&builder.by_key, NULL);

    const struct member **slowest =
        arena_alloc(arena, cliques->all.count * sizeof(struct member *));
    for (size_t i = 0; i < cliques->all.count; i++)
        slowest[i] = slowest_of(cliques->all.items[i]);
    for (size_t i = 0; i < meetings->all.count; i++) {
        struct meeting *meeting = meetings->all.items[i];
        if (meeting->kind == MEETING_JOIN)
            judge_join(meeting);
        else
            judge_operation(meeting, slowest[meeting->clique->index]);
    }
}
