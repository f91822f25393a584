#include "preload/collectives/frontiers.h"

#include "preload/base/hash.h"
#include "preload/collectives/graphs.h"

#define BUCKET_COUNT 512
#define BUCKET_SIZE 8

/* The handles of a bucket share a cache line, since most look-ups find nothing. */
struct store {
    uint64_t handles[BUCKET_COUNT][BUCKET_SIZE];
    struct frontier frontiers[BUCKET_COUNT][BUCKET_SIZE];
};

static PER_TRACE struct store *store;

static size_t bucket_of(uint64_t handle)
{
    return hash_mix(0, handle) % BUCKET_COUNT;
}

struct frontier *frontiers_find(uint64_t handle)
{
    struct store *all = LOAD(store);
    size_t bucket = bucket_of(handle);
    for (size_t i = 0; all && handle && i < BUCKET_SIZE; i++)
        if (LOAD(all->handles[bucket][i]) == handle)
            return &all->frontiers[bucket][i];
    return NULL;
}

static void drop_finished(struct frontier *frontier)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < frontier->count; i++)
        if (lanes_is_unfinished(frontier->marks[i]))
            frontier->marks[kept++] = frontier->marks[i];
    frontier->count = kept;
    if (frontier->capture && !graphs_is_capturing(frontier->capture))
        frontier->capture = 0;
}

/* The oldest unfinished work is what a watchdog asks about, so the newest gives way. */
static size_t least_needed(struct frontier *bucket)
{
    size_t victim = 0;
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        drop_finished(&bucket[i]);
        if (!bucket[i].count && !bucket[i].capture)
            return i;
        if (bucket[victim].capture ||
            (!bucket[i].capture && bucket[i].marks[0].ticket > bucket[victim].marks[0].ticket))
            victim = i;
    }
    return victim;
}

struct frontier *frontiers_get(uint64_t handle)
{
    struct frontier *frontier = frontiers_find(handle);
    if (frontier || !handle)
        return frontier;
    if (!store)
        STORE(store, system_pages(sizeof *store));
    if (!store)
        return NULL;
    size_t bucket = bucket_of(handle);
    size_t index = least_needed(store->frontiers[bucket]);
    store->frontiers[bucket][index] = (struct frontier){0};
    STORE(store->handles[bucket][index], handle);
    return &store->frontiers[bucket][index];
}

void frontier_add(struct frontier *frontier, struct mark mark)
{
    if (frontier->count == FRONTIER_MARKS)
        drop_finished(frontier);
    struct mark *place = NULL;
    for (uint32_t i = 0; i < frontier->count; i++)
        if (frontier->marks[i].lane == mark.lane)
            place = &frontier->marks[i];
    if (!place && frontier->count < FRONTIER_MARKS) {
        frontier->marks[frontier->count++] = mark;
        return;
    }
    if (!place) {
        place = frontier->marks;
        for (uint32_t i = 1; i < FRONTIER_MARKS; i++)
            if (frontier->marks[i].ticket < place->ticket)
                place = &frontier->marks[i];
    }
    if (mark.ticket > place->ticket)
        *place = mark;
}

/* A copy, because making room for another frontier may evict this one. */
static struct frontier current(uint64_t handle)
{
    struct frontier *frontier = frontiers_find(handle);
    if (!frontier)
        return (struct frontier){0};
    drop_finished(frontier);
    return *frontier;
}

void frontiers_record(uint64_t event, uint64_t stream)
{
    struct frontier source = current(stream);
    struct frontier *target =
        source.count || source.capture ? frontiers_get(event) : frontiers_find(event);
    if (target)
        *target = source;
}

void frontiers_wait(uint64_t stream, uint64_t event)
{
    struct frontier source = current(event);
    struct frontier *target = source.count || source.capture ? frontiers_get(stream) : NULL;
    if (!target)
        return;
    for (uint32_t i = 0; i < source.count; i++)
        frontier_add(target, source.marks[i]);
    if (source.capture)
        target->capture = source.capture;
}
