#include "decoder/model/stats.h"

#include "decoder/base/sort.h"

static struct function_stats *row_of(struct stats *stats, const struct call *call)
{
    const char *name = call->site->function->name;
    void **slot = map_slot_text(&stats->by_name, name);
    if (!*slot) {
        struct function_stats *row = ARENA_NEW(&stats->arena, struct function_stats);
        row->function = name;
        *LIST_ADD(&stats->arena, &stats->functions) = row;
        *slot = row;
    }
    return *slot;
}

void stats_add_call(struct stats *stats, const struct call *call)
{
    struct function_stats *row = row_of(stats, call);
    row->calls += call->repeat;
    row->failures += call->failed ? call->repeat : 0;
    if (!call->timed || call->state == CALL_RESULT_LOST)
        return;
    uint64_t duration = (uint64_t)call->duration_ns;
    row->timed_calls++;
    row->total_ns += duration;
    row->longest_ns = duration > row->longest_ns ? duration : row->longest_ns;
}

void stats_add_kept_failures(struct stats *stats, const struct process *process)
{
    for (size_t i = 0; i < process->failures.count; i++) {
        const struct failure *failure = &process->failures.items[i];
        /* A record that is shared by several functions cannot be split between them. */
        if (text_same(failure->first.site->function->name, failure->last.site->function->name))
            row_of(stats, &failure->first)->failures_kept += failure->count;
    }
}

static int compare_rows(const void *one, const void *other)
{
    const struct function_stats *a = *(struct function_stats *const *)one;
    const struct function_stats *b = *(struct function_stats *const *)other;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : strcmp(a->function, b->function);
}

void stats_finish(struct stats *stats)
{
    for (size_t i = 0; i < stats->functions.count; i++) {
        struct function_stats *row = stats->functions.items[i];
        if (row->failures_kept > row->failures) {
            row->calls += row->failures_kept - row->failures;
            row->failures = row->failures_kept;
        }
    }
    SORT(stats->functions.items, stats->functions.count, compare_rows);
}

void stats_free(struct stats *stats)
{
    map_free(&stats->by_name, NULL);
    arena_free(&stats->arena);
}
