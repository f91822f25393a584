#include "preload/stack/cache.h"

#include <string.h>

enum {
    MAX_NODES = STACK_CACHE_BUCKETS / 2,
    FIRST_BUCKETS = 256,
    GRANT_WORDS = (32 << 10) / sizeof(uint64_t),
    /* For all threads together, beyond each one's first grant. */
    SHARED_WORDS = (32 << 20) / sizeof(uint64_t),
};

static PER_TRACE uint32_t shared_granted;

void stack_cache_clear(struct stack_cache *cache)
{
    if (cache->granted > GRANT_WORDS)
        ADD(shared_granted, GRANT_WORDS - cache->granted);
    uint32_t last_serial = cache->last_serial;
    if (cache->used)
        system_clear_pages(cache, offsetof(struct stack_cache, nodes) +
                                      cache->used * sizeof *cache->nodes);
    cache->granted = 0;
    cache->last_serial = last_serial;
}

/* The table stays as small as it can, so that it takes little of the processor's cache. */
static void grow_table(struct stack_cache *cache)
{
    size_t count = MAX(2 * (cache->bucket_mask + 1), FIRST_BUCKETS);
    memset(cache->buckets, 0, count * sizeof *cache->buckets);
    cache->bucket_mask = (uint32_t)count - 1;
    for (uint32_t number = 1; number <= cache->used; number += stack_node_at(cache, number)->size) {
        const struct stack_node *node = stack_node_at(cache, number);
        *stack_cache_bucket(cache, (struct stack_probe){node->owner, node->index, NULL},
                            node->word) = number;
    }
}

static bool make_room(struct stack_cache *cache, size_t words)
{
    if (cache->node_count == MAX_NODES || cache->used + words > COUNT_OF(cache->nodes))
        return false;
    while (cache->used + words > cache->granted) {
        if (cache->granted && ADD(shared_granted, GRANT_WORDS) > SHARED_WORDS) {
            ADD(shared_granted, -GRANT_WORDS);
            return false;
        }
        cache->granted += GRANT_WORDS;
    }
    return true;
}

/* How many of `slots` the node's checks go over, in their order, before its look-up branches off.
 */
static size_t count_checked(const struct stack_node *node, const uintptr_t *base,
                            const uintptr_t *branch, const uintptr_t *const *slots, size_t count)
{
    size_t checked = 0;
    for (const struct stack_checks *group = node->checks; group != stack_node_end(node); group++) {
        for (size_t i = 0; i < STACK_GROUP; i++) {
            const uintptr_t *slot = base + group->distances[i];
            if (checked < count && slots[checked] == slot)
                checked++;
            if (slot == branch)
                return checked;
        }
        base += group->distances[STACK_GROUP - 1];
    }
    return checked;
}

static bool write_checks(struct stack_node *node, const uintptr_t *base,
                         const uintptr_t *const *slots, size_t count)
{
    struct stack_checks *group = node->checks;
    for (size_t first = 0; first < count; first += STACK_GROUP, group++) {
        for (size_t i = 0; i < STACK_GROUP; i++) {
            const uintptr_t *slot = slots[MIN(first + i, count - 1)];
            group->distances[i] = (int16_t)(slot - base);
            group->words[i] = *slot;
            if (group->distances[i] != slot - base)
                return false; /* over 256 KiB in a few frames */
        }
        base += group->distances[STACK_GROUP - 1];
    }
    node->size = (uint32_t)((uint64_t *)group - (uint64_t *)node);
    return true;
}

void stack_cache_add(struct stack_cache *cache, uint64_t key, const uintptr_t *stack,
                     const uintptr_t *const *slots, size_t slot_count, struct call_site *site)
{
    size_t most =
        (sizeof(struct stack_node) + (slot_count / STACK_GROUP + 1) * sizeof(struct stack_checks)) /
        sizeof *cache->nodes;
    if (!make_room(cache, most))
        stack_cache_clear(cache);
    if (!make_room(cache, most))
        return;
    if (2 * cache->node_count >= cache->bucket_mask)
        grow_table(cache);
    struct stack_probe probe = {(uintptr_t)stack, key, stack - 1};
    size_t checked = 1;
    uint32_t *bucket;
    while (*(bucket = stack_cache_bucket(cache, probe, *probe.slot))) {
        const struct stack_node *node = stack_node_at(cache, *bucket);
        const uintptr_t *base = probe.slot;
        if (stack_node_matches(node, &probe))
            return;
        checked += count_checked(node, base, probe.slot, slots + checked, slot_count - checked);
    }
    struct stack_node *node = (struct stack_node *)(cache->nodes + cache->used);
    if (!write_checks(node, probe.slot, slots + checked, slot_count - checked))
        return;
    site->serial = ++cache->last_serial;
    node->owner = probe.owner;
    node->index = probe.index;
    node->word = *probe.slot;
    node->site = *site;
    node->follower = *bucket = cache->used + 1;
    if (cache->last)
        stack_node_at(cache, cache->last)->follower = *bucket;
    cache->last = *bucket;
    cache->used += node->size;
    cache->node_count++;
}
