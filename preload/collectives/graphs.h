/* How many collectives each CUDA graph holds, so that a replay counts as issuing them. */
#pragma once

#include "include/collectives.h"
#include "preload/base/system.h"

#define GRAPH_MOST_COMMUNICATORS 8

/* The entries in use come first. */
struct graph_tally {
    struct {
        struct trace_communicator *communicator;
        uint64_t collectives;
    } entries[GRAPH_MOST_COMMUNICATORS];
};

/* These two need no lock. */
bool graphs_any_capture(void);
bool graphs_any_known(void);

uint32_t graphs_begin_capture(void); /* its id, or 0 if there are too many */
bool graphs_is_capturing(uint32_t capture);
void graphs_add(uint32_t capture, struct trace_communicator *communicator, uint64_t collectives);
void graphs_end_capture(uint32_t capture, uint64_t graph); /* with 0 if it failed */

void graphs_instantiate(uint64_t graph, uint64_t executable);
const struct graph_tally *graphs_find(uint64_t executable); /* NULL if it holds no operation */
