#include "preload/base/ids.h"

/* A slot is the top of the hash above the id, so that one store publishes both. */
enum {
    SLOT_COUNT = 1 << 16,
    PROBES = 8
};

void *ids_pages_once(void **place, size_t size)
{
    void *present = LOAD(*place);
    void *fresh = present ? NULL : system_pages(size);
    if (!fresh)
        return present;
    if (__atomic_compare_exchange_n(place, &present, fresh, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return fresh;
    system_free_pages(fresh, size);
    return present;
}

static uint64_t tag_of(uint64_t word)
{
    return word & ~(uint64_t)IDS_MAX;
}

/* The slot that holds the hash, else a free one, else the first that it may have. */
static uint64_t *slot_for(uint64_t *slots, uint64_t hash)
{
    for (size_t i = 0; i < PROBES; i++) {
        uint64_t *slot = &slots[(hash + i) % SLOT_COUNT];
        uint64_t word = LOAD(*slot);
        if (!word || tag_of(word) == tag_of(hash))
            return slot;
    }
    return &slots[hash % SLOT_COUNT];
}

uint32_t ids_get(const struct ids *ids, uint64_t hash)
{
    uint64_t *slots = LOAD(ids->slots);
    uint64_t word = slots ? LOAD(*slot_for(slots, hash)) : 0;
    return tag_of(word) == tag_of(hash) ? word & IDS_MAX : 0;
}

void ids_put(struct ids *ids, uint64_t hash, uint32_t id)
{
    uint64_t *slots = ids_pages_once((void **)&ids->slots, SLOT_COUNT * sizeof *slots);
    if (slots && id <= IDS_MAX)
        STORE(*slot_for(slots, hash), tag_of(hash) | id);
}
