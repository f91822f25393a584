#include "preload/collectives/journal.h"

#include "preload/ring/chunks.h"

#define JOURNAL_LENGTH 4096

static PER_TRACE struct entry *entries;
static PER_TRACE uint64_t newest;
static PER_TRACE size_t placed; /* entries that have a place in the file */
static PER_TRACE bool is_full;
static PER_TRACE struct trace_chunk *newest_chunk;

static void make_place(void)
{
    if (!entries)
        entries = system_pages(JOURNAL_LENGTH * sizeof *entries);
    if (!newest_chunk || newest_chunk->used + sizeof(struct trace_operation) > file_chunk_room())
        newest_chunk =
            entries && placed < JOURNAL_LENGTH ? chunks_take(TRACE_CHUNK_COLLECTIVES) : NULL;
    is_full = !newest_chunk || placed == JOURNAL_LENGTH;
    if (is_full)
        return;
    entries[placed++].stored = (void *)(file_chunk_data(newest_chunk) + newest_chunk->used);
    STORE(newest_chunk->used, newest_chunk->used + (uint32_t)sizeof(struct trace_operation));
}

struct entry *journal_add(const struct trace_operation *operation, struct entry entry)
{
    if (!is_full)
        make_place();
    if (!placed)
        return NULL;
    struct entry *place = &entries[newest++ % placed];
    entry.stored = place->stored;
    *place = entry;
    STORE(entry.stored->number, 0);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *entry.stored = *operation;
    STORE(entry.stored->number, newest);
    return place;
}

uint64_t journal_oldest(void)
{
    return newest - placed + 1;
}

uint64_t journal_newest(void)
{
    return newest;
}

struct entry *journal_find(uint64_t number)
{
    return number >= journal_oldest() && number <= newest ? &entries[(number - 1) % placed] : NULL;
}
