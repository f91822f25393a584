/* A lock-free cache from a 64-bit hash to a small number. Zeroed, it is empty. When it is crowded
 * it forgets, so the caller must be able to work an answer out again. */
#pragma once

#include "preload/base/system.h"

#define IDS_MAX ((1u << 24) - 1)

/* Maps `size` zeroed bytes into *place unless that has been done, and returns them, or NULL. */
void *ids_pages_once(void **place, size_t size);

struct ids {
    uint64_t *slots;
};

uint32_t ids_get(const struct ids *ids, uint64_t hash); /* 0 if absent */
void ids_put(struct ids *ids, uint64_t hash, uint32_t id);
