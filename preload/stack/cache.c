#include "preload/stack/cache.h"

enum {
    MAX_NODES = STACK_CACHE_BUCKETS / 4 * 3,
    GRANT_WORDS = (32 << 10) / sizeof(uint64_t),
    /* For all threads together, beyond each one's first grant. */
    SHARED_WORDS = (32 << 20) / sizeof(uint64_t),
};

static PER_TRACE uint32_t shared_granted;

void stack_cache_clear(struct stack_cache *cache)
{
    if (cache->granted > GRANT_WORDS)
        ADD(shared_granted, GRANT_WORDS - cache->granted);
    if (cache->used)
        system_clear_pages(cache, offsetof(struct stack_cache, nodes) +
                                      cache->used * sizeof *cache->nodes);
    cache->granted = 0;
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

/* Where a look-up of the stack ends, and how many of its slots were checked on the way there. */
struct dead_end {
    uint32_t *bucket;
    uintptr_t owner;
    uint32_t index;
    const uintptr_t *slot;
    size_t checked;
};

static bool find_dead_end(struct stack_cache *cache, const struct unwound_stack *unwound,
                          struct dead_end *end)
{
    bool in_step = true;
    while (*(end->bucket = stack_cache_bucket(cache, end->owner, end->index, *end->slot))) {
        const struct stack_node *node =
            (const struct stack_node *)(cache->nodes + *end->bucket - 1);
        const uintptr_t *at = end->slot;
        end->index = stack_node_check(node, &end->slot);
        if (end->index == node->check_count)
            return false;
        for (size_t i = 0; i <= end->index && in_step; i++) {
            at += (int16_t)node->checks[i];
            in_step = end->checked < unwound->slot_count && unwound->slots[end->checked] == at;
            end->checked += in_step;
        }
        end->owner = (uintptr_t)node;
    }
    return true;
}

void stack_cache_add(struct stack_cache *cache, uint32_t entry, const uintptr_t *stack,
                     const struct unwound_stack *unwound, const struct call_site *site)
{
    size_t header_words = sizeof(struct stack_node) / sizeof *cache->nodes;
    if (!unwound->cacheable)
        return;
    if (!make_room(cache, header_words + unwound->slot_count)) {
        stack_cache_clear(cache);
        if (!make_room(cache, header_words + unwound->slot_count))
            return;
    }
    struct dead_end end = {
        .owner = (uintptr_t)stack, .index = entry, .slot = stack - 1, .checked = 1};
    if (!find_dead_end(cache, unwound, &end))
        return;
    struct stack_node *node = (struct stack_node *)(cache->nodes + cache->used);
    *node = (struct stack_node){
        .owner = end.owner, .index = end.index, .word = *end.slot, .site = *site};
    for (size_t i = end.checked; i < unwound->slot_count; i++) {
        ptrdiff_t distance = unwound->slots[i] - end.slot;
        if (distance != (int16_t)distance)
            return; /* a frame of over 256 KiB */
        end.slot = unwound->slots[i];
        node->checks[node->check_count++] = *end.slot << STACK_CHECK_SHIFT | (uint16_t)distance;
    }
    *end.bucket = cache->used + 1;
    cache->used += header_words + node->check_count;
    cache->node_count++;
}
