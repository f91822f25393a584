#include "preload/collectives/graphs.h"

#include <string.h>

#include "preload/base/table.h"

#define MOST_CAPTURES 64 /* at once */
#define MOST_TALLIES 16384

enum handle_kind {
    GRAPH,
    EXECUTABLE
};

struct store {
    uint32_t ids[MOST_CAPTURES];
    struct graph_tally captures[MOST_CAPTURES];
    struct graph_tally tallies[MOST_TALLIES];
};

static PER_TRACE struct store *store;
static PER_TRACE struct table by_handle;
static PER_TRACE uint32_t last_capture, capture_count;
static PER_TRACE size_t tally_count;

bool graphs_any_capture(void)
{
    return LOAD(capture_count) != 0;
}

bool graphs_any_known(void)
{
    return LOAD(tally_count) != 0;
}

uint32_t graphs_begin_capture(void)
{
    if (!store)
        store = system_pages(sizeof *store);
    if (!store || capture_count == MOST_CAPTURES)
        return 0;
    do
        last_capture++;
    while (!last_capture || store->ids[last_capture % MOST_CAPTURES]);
    store->ids[last_capture % MOST_CAPTURES] = last_capture;
    store->captures[last_capture % MOST_CAPTURES] = (struct graph_tally){0};
    ADD(capture_count, 1);
    return last_capture;
}

bool graphs_is_capturing(uint32_t capture)
{
    return capture && store->ids[capture % MOST_CAPTURES] == capture;
}

void graphs_add(uint32_t capture, struct trace_communicator *communicator, uint64_t collectives)
{
    struct graph_tally *tally = &store->captures[capture % MOST_CAPTURES];
    for (size_t i = 0; i < GRAPH_MOST_COMMUNICATORS; i++) {
        if (!tally->entries[i].communicator || tally->entries[i].communicator == communicator) {
            tally->entries[i].communicator = communicator;
            tally->entries[i].collectives += collectives;
            return;
        }
    }
    communicator->flags |= TRACE_COMM_COLLECTIVES_UNCOUNTED;
}

static void give_up_counting(const struct graph_tally *tally)
{
    for (size_t i = 0; i < GRAPH_MOST_COMMUNICATORS && tally->entries[i].communicator; i++)
        tally->entries[i].communicator->flags |= TRACE_COMM_COLLECTIVES_UNCOUNTED;
}

/* A handle may be that of a destroyed graph, so one with no tally must lose the old one. */
static void remember(enum handle_kind kind, uint64_t handle, const struct graph_tally *tally)
{
    if (!tally)
        table_remove(&by_handle, kind, handle);
    else if (!table_put(&by_handle, kind, handle, (uintptr_t)tally))
        give_up_counting(tally);
}

/* A server captures thousands of graphs that are alike. */
static const struct graph_tally *keep(const struct graph_tally *tally)
{
    if (tally_count && memcmp(&store->tallies[tally_count - 1], tally, sizeof *tally) == 0)
        return &store->tallies[tally_count - 1];
    if (tally_count == MOST_TALLIES) {
        give_up_counting(tally);
        return NULL;
    }
    store->tallies[tally_count] = *tally;
    return &store->tallies[ADD(tally_count, 1) - 1];
}

void graphs_end_capture(uint32_t capture, uint64_t graph)
{
    if (!graphs_is_capturing(capture))
        return;
    const struct graph_tally *tally = &store->captures[capture % MOST_CAPTURES];
    store->ids[capture % MOST_CAPTURES] = 0;
    ADD(capture_count, -1);
    if (graph)
        remember(GRAPH, graph, tally->entries[0].communicator ? keep(tally) : NULL);
}

void graphs_instantiate(uint64_t graph, uint64_t executable)
{
    remember(EXECUTABLE, executable, (const void *)(uintptr_t)table_get(&by_handle, GRAPH, graph));
}

const struct graph_tally *graphs_find(uint64_t executable)
{
    return (const void *)(uintptr_t)table_get(&by_handle, EXECUTABLE, executable);
}
