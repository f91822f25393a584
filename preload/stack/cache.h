/*
 * Remembers what was made of each stack that one thread has unwound.
 *
 * A node holds the words that decided its stack, innermost first. A look-up compares them in that
 * order and stops at the first that differs: the frames checked so far are live, so the next word
 * is always readable. The differing word selects a child, which holds only the rest of its stack.
 */
#pragma once

#include "preload/base/hash.h"
#include "preload/stack/unwind.h"

/* What a hit gives the call path. */
struct call_site {
    void *target;
    const struct function *function;
    uint32_t id;     /* in the trace */
    uint32_t serial; /* of its node, and never used again; 0 if it has none */
    uint32_t stack_extent;
    uint8_t stack_words;
    uint8_t
        plain_depth; /* the depth at which it may be recorded the quick way, or NESTING_UNKNOWN */
    uint8_t nesting; /* NESTING_UNKNOWN if the stack is partial */
    uint8_t door : 7;
    bool poor : 1; /* it has less of a stack than could be had */
};
#define NESTING_UNKNOWN UINT8_MAX

#define STACK_GROUP 4

/* Distances are in words, from the last slot of the group before. Spare places repeat a check. */
struct stack_checks {
    int16_t distances[STACK_GROUP];
    uintptr_t words[STACK_GROUP];
};

struct stack_node {
    /* A root's key is the stack pointer, the caller's `key` and the return address. A child's is
     * its parent, the index of the check that failed, and the word found there. */
    uintptr_t owner, word;
    uint64_t index;
    uint32_t size;     /* in words */
    uint32_t follower; /* the node that was wanted after this one last time */
    struct call_site site;
    struct stack_checks checks[];
};

#define STACK_CACHE_BUCKETS 32768
#define STACK_CACHE_BYTES (4u << 20)

/* Zeroed, it is empty. It belongs in pages of its own, which it gives back when cleared. A node is
 * known by 1 + its offset in `nodes`. */
struct stack_cache {
    uint32_t last; /* the node that was wanted last */
    uint32_t bucket_mask;
    uint32_t node_count, used, granted, last_serial;
    uint32_t buckets[STACK_CACHE_BUCKETS];
    uint64_t nodes[STACK_CACHE_BYTES / sizeof(uint64_t)];
};

HOT_INLINE struct stack_node *stack_node_at(struct stack_cache *cache, uint32_t number)
{
    return (struct stack_node *)(cache->nodes + number - 1);
}

HOT_INLINE const struct stack_checks *stack_node_end(const struct stack_node *node)
{
    return (const struct stack_checks *)((const uint64_t *)node + node->size);
}

/* A place in a look-up. */
struct stack_probe {
    uintptr_t owner;
    uint64_t index;
    const uintptr_t *slot;
};

HOT_INLINE bool stack_node_has_key(const struct stack_node *node, const struct stack_probe *probe,
                                   uintptr_t word)
{
    return node->owner == probe->owner && node->word == word && node->index == probe->index;
}

/* The bucket that holds this key, or the empty one where it would go. */
HOT_INLINE uint32_t *stack_cache_bucket(struct stack_cache *cache, struct stack_probe probe,
                                        uintptr_t word)
{
    for (size_t i = hash_mix(hash_mix(probe.owner, probe.index << 32 | probe.index >> 32), word);;
         i++) {
        uint32_t *bucket = &cache->buckets[i & cache->bucket_mask];
        if (!*bucket || stack_node_has_key(stack_node_at(cache, *bucket), &probe, word))
            return bucket;
    }
}

/*
 * A training step makes its calls in the same order each time, and runs so much code in between
 * that none of this is still in the processor's cache. So the node that came next last time is
 * tried before the table, and the one after it is fetched while the job works.
 */
HOT_INLINE const struct stack_node *stack_cache_node(struct stack_cache *cache,
                                                     const struct stack_probe *probe)
{
    enum {
        CACHE_LINE = 64,
        LINES_AHEAD = 7
    };
    if (unlikely(!cache->last))
        return NULL;
    struct stack_node *last = stack_node_at(cache, cache->last);
    uint32_t number = last->follower;
    if (unlikely(!stack_node_has_key(stack_node_at(cache, number), probe, *probe->slot))) {
        number = *stack_cache_bucket(cache, *probe, *probe->slot);
        if (!number)
            return NULL;
        last->follower = number;
    }
    cache->last = number;
    const struct stack_node *node = stack_node_at(cache, number);
    if (node->follower != number) {
#pragma GCC unroll 8
        for (size_t line = 0; line < LINES_AHEAD; line++)
            __builtin_prefetch((const char *)stack_node_at(cache, node->follower) +
                               line * CACHE_LINE);
    }
    return node;
}

/* Moves the probe to the check that fails in this group. */
HOT_INLINE void stack_probe_branch(struct stack_probe *probe, const struct stack_node *node,
                                   const volatile struct stack_checks *group, const uintptr_t *base)
{
    /* Read afresh, so that the loop below need not keep what only this uses. */
    size_t i = 0;
    while (i < STACK_GROUP - 1 && base[group->distances[i]] == group->words[i])
        i++;
    *probe = (struct stack_probe){(uintptr_t)node, (uintptr_t)group - (uintptr_t)node + i,
                                  base + group->distances[i]};
}

HOT_INLINE bool stack_node_matches(const struct stack_node *node, struct stack_probe *probe)
{
    const uintptr_t *base = probe->slot;
    for (const struct stack_checks *group = node->checks; group != stack_node_end(node); group++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < STACK_GROUP; i++) {
            if (unlikely(base[group->distances[i]] != group->words[i])) {
                stack_probe_branch(probe, node, group, base);
                return false;
            }
        }
        base += group->distances[STACK_GROUP - 1];
    }
    return true;
}

/* `key` tells apart calls that may share a stack. */
HOT_INLINE const struct call_site *stack_cache_find(struct stack_cache *cache, uint64_t key,
                                                    const uintptr_t *stack)
{
    struct stack_probe probe = {(uintptr_t)stack, key, stack - 1};
    for (const struct stack_node *node; likely(node = stack_cache_node(cache, &probe));)
        if (likely(stack_node_matches(node, &probe)))
            return &node->site;
    return NULL;
}

/* The slots must be those of this very stack, which must still be live. It sets the site's serial.
 * A full cache starts afresh. */
void stack_cache_add(struct stack_cache *cache, uint64_t key, const uintptr_t *stack,
                     const uintptr_t *const *slots, size_t slot_count, struct call_site *site);
void stack_cache_clear(struct stack_cache *cache);
