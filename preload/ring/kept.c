#include "preload/ring/kept.h"

#include <pthread.h>

#include "preload/ring/chunks.h"

static PER_TRACE pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PER_TRACE struct trace_chunk *ordinary, *reserve, *writing;
static PER_TRACE size_t ordinary_bytes;

/* A large job has no end of stacks and kernels. The last of the room is left for what may come late
 * and cannot be done without, such as a communicator, or the facts at a failure. */
static bool has_had_its_part(unsigned kind)
{
    enum {
        PARTS = 8
    };
    size_t room = chunks_share(TRACE_CHUNK_KEPT) * file_chunk_room();
    return ordinary_bytes > room - room / PARTS &&
           (kind == TRACE_FRAMES || kind == TRACE_SITE || kind == TRACE_PYTHON_FRAME ||
            kind == TRACE_KERNEL);
}

static struct trace_record *next_record(struct trace_chunk *chunk)
{
    return (struct trace_record *)(file_chunk_data(chunk) + chunk->used);
}

static struct trace_chunk *with_room(struct trace_chunk **current, enum trace_chunk_kind kind,
                                     size_t size)
{
    if (*current && file_chunk_room() - (*current)->used >= size)
        return *current;
    struct trace_chunk *next = chunks_take(kind);
    if (next)
        *current = next;
    return next;
}

void kept_open(void)
{
    with_room(&reserve, TRACE_CHUNK_RESERVE, 0);
}

void *kept_begin(unsigned kind, size_t size, enum kept_room room)
{
    if (!LOAD(file_header))
        return NULL;
    size = (size + 7) & ~(size_t)7;
    pthread_mutex_lock(&lock);
    writing = NULL;
    if (size <= TRACE_MAX_RECORD_SIZE) {
        if (room == KEPT_VITAL || !has_had_its_part(kind))
            writing = with_room(&ordinary, TRACE_CHUNK_KEPT, size);
        ordinary_bytes += writing ? size : 0;
        if (!writing && room == KEPT_VITAL)
            writing = with_room(&reserve, TRACE_CHUNK_RESERVE, size);
    }
    if (!writing) {
        pthread_mutex_unlock(&lock);
        ADD(file_header->records_dropped, 1);
        return NULL;
    }
    struct trace_record *record = next_record(writing);
    *record = (struct trace_record){.kind = (uint16_t)kind, .size = (uint16_t)size};
    return record;
}

void kept_end(void)
{
    STORE(writing->used, writing->used + next_record(writing)->size);
    pthread_mutex_unlock(&lock);
}
