/* Every call of some traces, in the order in which the calls began, across threads and processes.
 * It holds one block for each thread that is active at the moment, whatever the traces' length. */
#pragma once

#include "decoder/read/trace/pool.h"

struct stream_item {
    const struct process *process;
    const struct call *call; /* NULL if the item only tells of lost calls */
    /* Calls that are not in the trace: with a call, its thread's just before it; without, what is
     * left to tell when a process's calls have ended. */
    uint64_t lost;
};

struct stream;

/* The processes' summaries must have been read with the same pool. Those that are not from traces
 * are passed over. Damage that comes to light is added to them. New stacks are not symbolized. */
struct stream *stream_open(struct process *const *processes, size_t count, struct pool *pool,
                           bool with_stacks);

/* False at the end. The item's call and values are valid until the next one is read. */
bool stream_next(struct stream *stream, struct stream_item *item);
void stream_close(struct stream *stream);
