#include "decoder/read/stream.h"

#include <sys/resource.h>

#include "decoder/base/error.h"
#include "decoder/base/memory.h"
#include "decoder/base/sort.h"
#include "decoder/read/trace/cursor.h"

/* A trace is opened when the stream reaches its start, and closed after its last call. */
struct source {
    struct process *process;
    struct trace *trace;
    struct kept_calls kept;
    struct arena cursors;
    size_t cursors_left;
    uint64_t lost_told;
};

struct turn {
    int64_t time_ns;
    uint64_t order; /* settles ties */
    struct source *source;
    struct cursor *cursor; /* NULL for the turn that opens the source */
};

struct stream {
    struct pool *pool;
    unsigned parts;
    struct source *sources;
    size_t source_count;
    struct turn *heap; /* the earliest first */
    size_t heap_count, heap_capacity;
    uint64_t turns_made;
    struct cursor_space space;
};

static bool is_before(const struct turn *one, const struct turn *other)
{
    return one->time_ns != other->time_ns ? one->time_ns < other->time_ns
                                          : one->order < other->order;
}

static void add_turn(struct stream *stream, int64_t time_ns, struct source *source,
                     struct cursor *cursor)
{
    if (stream->heap_count == stream->heap_capacity) {
        stream->heap_capacity = 2 * stream->heap_capacity + 1;
        stream->heap = memory_resize(stream->heap, stream->heap_capacity, sizeof *stream->heap);
    }
    struct turn turn = {time_ns, stream->turns_made++, source, cursor};
    size_t place = stream->heap_count++;
    for (; place && is_before(&turn, &stream->heap[(place - 1) / 2]); place = (place - 1) / 2)
        stream->heap[place] = stream->heap[(place - 1) / 2];
    stream->heap[place] = turn;
}

static void replace_first(struct stream *stream, struct turn turn)
{
    size_t place = 0;
    for (size_t child = 1; child < stream->heap_count; child = 2 * place + 1) {
        child += child + 1 < stream->heap_count &&
                 is_before(&stream->heap[child + 1], &stream->heap[child]);
        if (!is_before(&stream->heap[child], &turn))
            break;
        stream->heap[place] = stream->heap[child];
        place = child;
    }
    stream->heap[place] = turn;
}

static void add_cursor(struct stream *stream, struct source *source, uint32_t thread,
                       const struct block_place *places, size_t place_count)
{
    struct cursor *cursor = ARENA_NEW(&source->cursors, struct cursor);
    cursor->trace = source->trace;
    cursor->places = places;
    cursor->place_count = place_count;
    cursor->kept = cursor_kept_of_thread(source->kept, thread);
    source->cursors_left++;
    add_turn(stream, cursor_start_time(cursor), source, cursor);
}

static void open_source(struct stream *stream, struct source *source)
{
    struct trace *trace = memory_zeroed(1, sizeof *trace);
    const char *problem = trace_open(trace, source->process, stream->pool, stream->parts);
    if (problem) {
        error_print("%s: %s", source->process->path, problem);
        free(trace);
        return;
    }
    source->trace = trace;
    source->kept = cursor_list_kept(source->process);

    /* Both lists are by thread, and a thread may be in either alone. */
    size_t place = 0;
    size_t kept = 0;
    while (place < trace->place_count || kept < source->kept.count) {
        uint64_t stored_thread =
            place < trace->place_count ? trace->places[place].thread : UINT64_MAX;
        uint64_t kept_thread =
            kept < source->kept.count ? source->kept.items[kept]->thread : UINT64_MAX;
        uint32_t thread = (uint32_t)(stored_thread < kept_thread ? stored_thread : kept_thread);
        size_t length = stored_thread == thread ? trace_thread_length(trace, place) : 0;
        add_cursor(stream, source, thread, length ? &trace->places[place] : NULL, length);
        place += length;
        kept += cursor_kept_of_thread(source->kept, thread).count;
    }
}

static void close_source(struct source *source)
{
    if (source->trace)
        trace_close(source->trace);
    free(source->trace);
    free(source->kept.items);
    arena_free(&source->cursors);
    *source = (struct source){.process = source->process};
}

/* The ring may have lost whole threads, and some calls were never stored. */
static uint64_t lost_untold(const struct source *source)
{
    uint64_t missing = source->process->calls_aged + source->process->calls_dropped;
    return missing > source->lost_told ? missing - source->lost_told : 0;
}

/* Takes the first turn, which opens a source or has no calls left. True if that gives an item. */
static bool finish_turn(struct stream *stream, struct stream_item *item)
{
    struct turn turn = stream->heap[0];
    stream->heap_count--;
    replace_first(stream, stream->heap[stream->heap_count]);
    if (turn.cursor) {
        cursor_close(turn.cursor);
        turn.source->cursors_left--;
    } else {
        open_source(stream, turn.source);
    }
    if (turn.source->cursors_left)
        return false;
    *item = (struct stream_item){.process = turn.source->process, .lost = lost_untold(turn.source)};
    close_source(turn.source);
    return item->lost > 0;
}

bool stream_next(struct stream *stream, struct stream_item *item)
{
    while (stream->heap_count) {
        struct turn turn = stream->heap[0];
        if (!turn.cursor || !cursor_peek(turn.cursor, &turn.time_ns)) {
            if (finish_turn(stream, item))
                return true;
        } else if (turn.time_ns != stream->heap[0].time_ns) {
            replace_first(stream, turn);
        } else {
            size_t kept_before = turn.cursor->from_kept;
            item->process = turn.source->process;
            item->call = cursor_next(turn.cursor, &stream->space, &item->lost);
            turn.source->lost_told += item->lost + (turn.cursor->from_kept - kept_before);
            return true;
        }
    }
    return false;
}

/* Each rank of a large job has its file open at the same time. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct stream *stream_open(struct process *const *processes, size_t count, struct pool *pool,
                           bool with_stacks)
{
    allow_many_files();
    struct stream *stream = memory_zeroed(1, sizeof *stream);
    stream->pool = pool;
    stream->parts = TRACE_WITH_RING | (with_stacks ? TRACE_WITH_STACKS : 0);
    stream->sources = memory_zeroed(count, sizeof *stream->sources);
    for (size_t i = 0; i < count; i++) {
        if (processes[i]->origin != ORIGIN_TRACE)
            continue;
        struct source *source = &stream->sources[stream->source_count++];
        source->process = processes[i];
        add_turn(stream, processes[i]->start_ns, source, NULL);
    }
    return stream;
}

void stream_close(struct stream *stream)
{
    for (size_t i = 0; i < stream->heap_count; i++)
        if (stream->heap[i].cursor)
            cursor_close(stream->heap[i].cursor);
    for (size_t i = 0; i < stream->source_count; i++)
        close_source(&stream->sources[i]);
    block_free(&stream->space.later);
    free(stream->heap);
    free(stream->sources);
    free(stream);
}
