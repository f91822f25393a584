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
    uint8_t stack_words, door;
    uint8_t nesting; /* NESTING_UNKNOWN if the stack is partial */
    bool poor;       /* it has less of a stack than could be had */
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
    const struct stack_checks *end;
    struct call_site site;
    struct stack_checks checks[];
};

#define STACK_CACHE_BUCKETS 16384
#define STACK_CACHE_BYTES (4u << 20)

/* Zeroed, it is empty. It belongs in pages of its own, which it gives back when cleared. */
struct stack_cache {
    uint32_t buckets[STACK_CACHE_BUCKETS]; /* 1 + an offset in `nodes`, in words */
    uint32_t node_count, used, granted, last_serial;
    uint64_t nodes[STACK_CACHE_BYTES / sizeof(uint64_t)];
};

/* A place in a look-up. */
struct stack_probe {
    uintptr_t owner;
    uint64_t index;
    const uintptr_t *slot;
};

/* The node there, or NULL; either way *bucket is its place in the table. */
HOT_INLINE const struct stack_node *
stack_cache_node(struct stack_cache *cache, const struct stack_probe *probe, uint32_t **bucket)
{
    uintptr_t word = *probe->slot;
    uint64_t mixed = probe->owner + (probe->index << 44) + (probe->index >> 12);
    for (size_t i = hash_mix(mixed, word << 16) >> 40;; i++) {
        *bucket = &cache->buckets[i % STACK_CACHE_BUCKETS];
        if (unlikely(!**bucket))
            return NULL;
        const struct stack_node *node = (const struct stack_node *)(cache->nodes + **bucket - 1);
        if (likely(node->owner == probe->owner && node->word == word &&
                   node->index == probe->index))
            return node;
    }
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
    for (const struct stack_checks *group = node->checks; group != node->end; group++) {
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
    uint32_t *bucket;
    for (const struct stack_node *node; likely(node = stack_cache_node(cache, &probe, &bucket));)
        if (likely(stack_node_matches(node, &probe)))
            return &node->site;
    return NULL;
}

/* The slots must be those of this very stack, which must still be live. It sets the site's serial.
 * A full cache starts afresh. */
void stack_cache_add(struct stack_cache *cache, uint64_t key, const uintptr_t *stack,
                     const uintptr_t *const *slots, size_t slot_count, struct call_site *site);
void stack_cache_clear(struct stack_cache *cache);
