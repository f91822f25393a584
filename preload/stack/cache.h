/*
 * Remembers what was made of each stack that one thread has unwound.
 *
 * A node holds the words that decided its stack, innermost first. A look-up compares them in that
 * order and stops at the first that differs: the frames checked so far are live, so the next word
 * is always readable. The differing word selects a child, which holds only the rest of its own
 * stack.
 */
#pragma once

#include "preload/base/hash.h"
#include "preload/stack/unwind.h"

/* What a hit gives the call path. */
struct call_site {
    void *target;
    const struct function *function;
    uint32_t id; /* in the trace */
    uint32_t stack_extent;
    uint8_t stack_words, door;
    uint8_t nesting; /* NESTING_UNKNOWN if the stack is partial */
    bool poor;       /* it has less of a stack than could be had */
};
#define NESTING_UNKNOWN UINT8_MAX

struct stack_node {
    /* A root's key is the stack pointer, the entry and the return address. A child's is its parent,
     * the index of the check that failed, and the word found there. */
    uintptr_t owner, word;
    uint32_t index;
    uint32_t check_count;
    struct call_site site;
    /* The low 48 bits of a word, above its distance in words from the one before. */
    uint64_t checks[];
};

#define STACK_CACHE_BUCKETS 16384
#define STACK_CACHE_BYTES (4u << 20)
#define STACK_CHECK_SHIFT 16

/* Zeroed, it is empty. It belongs in pages of its own, which it gives back when cleared. */
struct stack_cache {
    uint32_t buckets[STACK_CACHE_BUCKETS]; /* 1 + an offset in `nodes`, in words */
    uint32_t node_count, used, granted;
    uint64_t nodes[STACK_CACHE_BYTES / sizeof(uint64_t)];
};

HOT_INLINE uint32_t *stack_cache_bucket(struct stack_cache *cache, uintptr_t owner, uint32_t index,
                                        uintptr_t word)
{
    for (size_t i = hash_mix(owner + ((uint64_t)index << 44), word << STACK_CHECK_SHIFT) >> 40;;
         i++) {
        uint32_t *bucket = &cache->buckets[i % STACK_CACHE_BUCKETS];
        if (unlikely(!*bucket))
            return bucket;
        const struct stack_node *node = (const struct stack_node *)(cache->nodes + *bucket - 1);
        if (likely(node->owner == owner && node->word == word && node->index == index))
            return bucket;
    }
}

/* Advances *slot through a node's checks, and returns the index of the first that fails. */
HOT_INLINE uint32_t stack_node_check(const struct stack_node *node, const uintptr_t **slot)
{
    const uintptr_t *at = *slot;
    uint32_t i = 0;
#pragma GCC unroll 4
    for (; i < node->check_count; i++) {
        uint64_t check = node->checks[i];
        at += (int16_t)check;
        if (unlikely((*at << STACK_CHECK_SHIFT ^ check) >> STACK_CHECK_SHIFT))
            break;
    }
    *slot = at;
    return i;
}

HOT_INLINE const struct call_site *stack_cache_find(struct stack_cache *cache, uint32_t entry,
                                                    const uintptr_t *stack)
{
    uintptr_t owner = (uintptr_t)stack;
    uint32_t index = entry;
    for (const uintptr_t *slot = stack - 1;;) {
        uint32_t bucket = *stack_cache_bucket(cache, owner, index, *slot);
        if (unlikely(!bucket))
            return NULL;
        const struct stack_node *node = (const struct stack_node *)(cache->nodes + bucket - 1);
        index = stack_node_check(node, &slot);
        if (likely(index == node->check_count))
            return &node->site;
        owner = (uintptr_t)node;
    }
}

/* `unwound` must be of this very stack, which must still be live. A full cache starts afresh. */
void stack_cache_add(struct stack_cache *cache, uint32_t entry, const uintptr_t *stack,
                     const struct unwound_stack *unwound, const struct call_site *site);
void stack_cache_clear(struct stack_cache *cache);
