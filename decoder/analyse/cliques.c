#include "decoder/analyse/cliques.h"

#include <stdlib.h>

#include "decoder/base/map.h"
#include "decoder/base/sort.h"

/* What the ranks of one communicator have in common. It is hashed, so it has no padding. */
struct identity {
    uint64_t origin, source, ordinal, color;
};

struct builder {
    struct arena *arena;
    struct cliques *cliques;
    struct map by_identity;
    struct map grow_ids; /* identity: the communicator that was given the unique id */
    struct map uses;     /* process, unique id and rank: how many times */
};

typedef LIST(struct member *) generation;

static struct member *parent_of(const struct builder *builder, const struct member *member)
{
    const struct communicator *parent = member->communicator->parent;
    return parent ? &builder->cliques->members[member->process_index][parent->index] : NULL;
}

/* With NCCL_COMM_ID, each of a job's communicators has the same id: their order tells them apart.
 */
static uint64_t count_use(struct builder *builder, const struct member *member)
{
    const uint64_t key[] = {member->process_index, member->communicator->unique_id,
                            (uint64_t)member->communicator->rank};
    void **slot = map_slot(&builder->uses, key, sizeof key);
    if (!*slot)
        *slot = ARENA_NEW(builder->arena, uint64_t);
    return ++*(uint64_t *)*slot;
}

static struct identity identity_from_parent(const struct builder *builder,
                                            const struct member *member)
{
    const struct communicator *communicator = member->communicator;
    return (struct identity){communicator->origin, parent_of(builder, member)->clique->index,
                             communicator->ordinal, (uint64_t)communicator->color};
}

/* Of the ranks that grow a communicator, only one passes the id that the new ranks come with. */
static void note_grow_id(struct builder *builder, const struct member *member)
{
    const struct communicator *communicator = member->communicator;
    if (communicator->origin != TRACE_COMM_GROW || !communicator->parent ||
        !communicator->unique_id)
        return;
    struct identity identity = identity_from_parent(builder, member);
    *map_slot(&builder->grow_ids, &identity, sizeof identity) = (void *)communicator;
}

static struct identity identity_of(struct builder *builder, const struct member *member)
{
    const struct communicator *communicator = member->communicator;
    if (communicator->parent) {
        struct identity identity = identity_from_parent(builder, member);
        communicator = map_get(&builder->grow_ids, &identity, sizeof identity);
        if (!communicator)
            return identity;
    }
    if (communicator->origin == TRACE_COMM_GROW)
        return (struct identity){.source = communicator->unique_id};
    if (communicator->origin == TRACE_COMM_INIT_ALL)
        return (struct identity){TRACE_COMM_INIT_ALL, member->process_index, communicator->ordinal,
                                 0};
    if (communicator->unique_id)
        return (struct identity){TRACE_COMM_INIT, communicator->unique_id,
                                 count_use(builder, member), 0};
    return (struct identity){.color = (uintptr_t)member}; /* its parent or its id was lost */
}

static int rank_after_shrink(const struct member *parent, const struct communicator *child)
{
    int rank = parent->rank;
    for (size_t i = 0; i < child->excluded.count; i++)
        rank -= child->excluded.items[i] < parent->rank;
    return rank < 0 || child->excluded.count == 0 ? -1 : rank;
}

static void join(struct builder *builder, struct member *member)
{
    const struct communicator *communicator = member->communicator;
    const struct member *parent = parent_of(builder, member);
    struct identity identity = identity_of(builder, member);
    void **slot = map_slot(&builder->by_identity, &identity, sizeof identity);
    if (!*slot) {
        struct clique *new = ARENA_NEW(builder->arena, struct clique);
        *new =
            (struct clique){.index = builder->cliques->all.count, .origin = communicator->origin};
        *slot = *LIST_ADD(builder->arena, &builder->cliques->all) = new;
    }
    struct clique *clique = member->clique = *slot;
    *LIST_ADD(builder->arena, &clique->members) = member;
    if (!clique->name)
        clique->name = communicator->name;
    if (communicator->rank_count > clique->size)
        clique->size = communicator->rank_count;

    member->rank = communicator->rank;
    if (!parent)
        return;
    clique->parent = parent->clique;
    member->rank = parent->rank; /* a split is renumbered once all its ranks are known */
    if (communicator->origin == TRACE_COMM_SHRINK) {
        member->rank = rank_after_shrink(parent, communicator);
        if (member->rank >= 0 && (size_t)parent->clique->size > communicator->excluded.count)
            clique->size = parent->clique->size - (int)communicator->excluded.count;
    }
}

static int compare_members(const void *left, const void *right)
{
    const struct member *one = *(struct member *const *)left;
    const struct member *other = *(struct member *const *)right;
    if (one->communicator->key != other->communicator->key)
        return COMPARE(one->communicator->key, other->communicator->key);
    if (one->rank != other->rank)
        return COMPARE(one->rank, other->rank);
    return COMPARE(one->process_index, other->process_index);
}

/* NCCL numbers the ranks of a split by key, and then by their rank in the parent. */
static void number_ranks(struct clique *clique)
{
    qsort(clique->members.items, clique->members.count, sizeof(struct member *), compare_members);
    if (clique->origin != TRACE_COMM_SPLIT)
        return;
    bool known = clique->parent && clique_is_whole(clique->parent);
    clique->size = known ? (int)clique->members.count : 0;
    for (size_t i = 0; i < clique->members.count; i++)
        clique->members.items[i]->rank = known ? (int)i : -1;
}

static int job_rank_of(const struct builder *builder, const struct member *member)
{
    const struct process *process = member->process;
    if (process->ranks.count <= 1)
        return process->ranks.count ? process->ranks.items[0] : -1;
    if (member->communicator->parent)
        return parent_of(builder, member)->job_rank;
    if (member->communicator->rank_count == process->world_size)
        return member->rank;
    int rank = -1;
    for (size_t i = 0; i < process->collectives.communicators.count; i++) {
        const struct communicator *widest = process->collectives.communicators.items[i];
        if (widest->rank_count != process->world_size ||
            widest->device != member->communicator->device)
            continue;
        if (rank >= 0 && rank != widest->rank)
            return -1;
        rank = widest->rank;
    }
    return rank;
}

static void join_generation(struct builder *builder, const generation *members)
{
    for (size_t i = 0; i < members->count; i++)
        note_grow_id(builder, members->items[i]);
    struct map touched = {0};
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        join(builder, member);
        member->job_rank = job_rank_of(builder, member);
        *map_slot_number(&touched, member->clique->index) = member->clique;
    }
    for (size_t i = 0; i < touched.count; i++)
        number_ranks(touched.entries[i]->value);
    map_free(&touched, NULL);
}

void cliques_build(struct arena *arena, const struct job *job, struct cliques *cliques)
{
    *cliques = (struct cliques){0};
    cliques->members = arena_alloc(arena, job->processes.count * sizeof(struct member *));
    LIST(generation) generations = {0};
    (void)LIST_ADD(arena, &generations);
    for (size_t index = 0; index < job->processes.count; index++) {
        const struct process *process = job->processes.items[index];
        size_t count = process->collectives.communicators.count;
        size_t *depths = arena_alloc(arena, count * sizeof *depths);
        cliques->members[index] = arena_alloc(arena, count * sizeof(struct member));
        for (size_t i = 0; i < count; i++) {
            const struct communicator *communicator = process->collectives.communicators.items[i];
            struct member *member = &cliques->members[index][i];
            *member = (struct member){
                .process = process, .process_index = index, .communicator = communicator};
            depths[i] = communicator->parent ? depths[communicator->parent->index] + 1 : 0;
            if (depths[i] == generations.count)
                (void)LIST_ADD(arena, &generations);
            *LIST_ADD(arena, &generations.items[depths[i]]) = member;
        }
    }

    struct builder builder = {.arena = arena, .cliques = cliques};
    for (size_t depth = 0; depth < generations.count; depth++)
        join_generation(&builder, &generations.items[depth]);
    map_free(&builder.by_identity, NULL);
    map_free(&builder.grow_ids, NULL);
    map_free(&builder.uses, NULL);
}

static int compare_rank(const void *rank, const void *member)
{
    return COMPARE(*(const int *)rank, (*(struct member *const *)member)->rank);
}

struct member *clique_member(const struct clique *clique, int rank)
{
    struct member **found = bsearch(&rank, clique->members.items, clique->members.count,
                                    sizeof(struct member *), compare_rank);
    return found && rank >= 0 ? *found : NULL;
}

bool clique_is_whole(const struct clique *clique)
{
    return clique->members.count == (size_t)clique->size;
}
