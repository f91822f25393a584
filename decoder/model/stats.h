/* Counts and times by function. Variants of one function count together. Start from {0}. */
#pragma once

#include "decoder/base/map.h"
#include "decoder/model/process.h"

struct function_stats {
    const char *function;
    uint64_t calls, failures;
    uint64_t timed_calls, total_ns, longest_ns;
    uint64_t failures_kept; /* by the traces' own counts, which outlive the ring */
};

struct stats {
    struct arena arena;
    LIST(struct function_stats *) functions;
    uint64_t lost;
    struct map by_name;
};

void stats_add_call(struct stats *stats, const struct call *call);
void stats_add_kept_failures(struct stats *stats, const struct process *process);

/* Counts the failures that the ring has lost, and sorts by time, then by calls. */
void stats_finish(struct stats *stats);
void stats_free(struct stats *stats);
