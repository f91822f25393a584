/* A verdict is only as good as what was watched, so it says what was not. */
#include "decoder/analyse/calls.h"
#include "decoder/analyse/facts.h"
#include "decoder/analyse/words.h"
#include "decoder/base/text.h"
#include "decoder/diagnose/engine.h"

enum {
    DAMAGE_SHOWN = 5
};

struct tally {
    size_t traces, logs;
    bool libraries[API_VERBS + 1];
    bool nccl_runtime, python;
    const char *nccl_gap, *python_gap, *disabled;
    uint64_t calls_dropped, records_dropped, stacks_dropped;
    size_t overfull;
};

static void count_libraries(struct tally *tally, const struct process *process)
{
    struct call_walk walk = {.process = process};
    for (const struct call *call; (call = call_walk_next(&walk));) {
        if (call_library(call) <= API_VERBS)
            tally->libraries[call_library(call)] = true;
        tally->python = tally->python || call->python;
    }
}

static void keep_first(const char **kept, const char *value)
{
    if (!*kept)
        *kept = value;
}

static void count_process(struct tally *tally, const struct process *process)
{
    if (process->origin == ORIGIN_LOG) {
        tally->logs++;
        return;
    }
    tally->traces++;
    count_libraries(tally, process);
    if (facts_number(process_fact(process, FACT_NCCL_RUNTIME_HOOKED)) > 0)
        tally->nccl_runtime = true;
    keep_first(&tally->nccl_gap, process_fact(process, FACT_NCCL_RUNTIME_GAP));
    keep_first(&tally->python_gap, process_fact(process, FACT_PYTHON_GAP));
    keep_first(&tally->disabled, facts_setting(process, "LIBTRACE_DISABLE"));
    tally->calls_dropped += process->calls_dropped;
    tally->records_dropped += process->records_dropped;
    tally->stacks_dropped += process->stacks_dropped;
    tally->overfull += process->failures.count > ANALYSIS_FAILURES_MAX;
}

static void list_watched(const struct tally *tally, struct verdict *verdict)
{
    const struct {
        bool seen;
        const char *name;
    } layers[] = {
        {tally->libraries[API_DRIVER], "driver"}, {tally->libraries[API_RUNTIME], "runtime"},
        {tally->libraries[API_HIP], "HIP"},       {tally->nccl_runtime, "NCCL's own runtime"},
        {tally->libraries[API_NCCL], "NCCL"},     {tally->libraries[API_NVML], "NVML"},
        {tally->libraries[API_VERBS], "verbs"},   {tally->python, "Python frames"},
        {tally->logs > 0, "the job's log"},
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (layers[i].seen)
            *LIST_ADD(&verdict->arena, &verdict->watched) = layers[i].name;
    }
}

static void list_not_watched(const struct tally *tally, struct verdict *verdict)
{
    struct arena *arena = &verdict->arena;
    if (tally->traces == 0) {
        *LIST_ADD(arena, &verdict->not_watched) = "any call that the log does not mention";
        return;
    }
    if (tally->nccl_gap)
        *LIST_ADD(arena, &verdict->not_watched) =
            arena_printf(arena, "%sNCCL's own runtime (%s)", tally->nccl_runtime ? "part of " : "",
                         tally->nccl_gap);
    if (tally->python_gap)
        *LIST_ADD(arena, &verdict->not_watched) =
            arena_printf(arena, "Python frames (%s)", tally->python_gap);
    if (tally->disabled && !text_same(tally->disabled, "0"))
        *LIST_ADD(arena, &verdict->not_watched) =
            arena_printf(arena, "what LIBTRACE_DISABLE=%s turned off", tally->disabled);
    *LIST_ADD(arena, &verdict->not_watched) = "kernels' results";
    *LIST_ADD(arena, &verdict->not_watched) = "system calls";
}

static void note_count(struct verdict *verdict, uint64_t count, const char *noun,
                       const char *format)
{
    if (count)
        *LIST_ADD(&verdict->arena, &verdict->notes) =
            arena_printf(&verdict->arena, format, words_count(&verdict->arena, count, noun));
}

static void note_damage(const struct job *job, struct verdict *verdict)
{
    size_t damaged = 0;
    for (size_t i = 0; i < job->processes.count; i++) {
        const struct process *process = job->processes.items[i];
        if (process->damage.count == 0 || ++damaged > DAMAGE_SHOWN)
            continue;
        *LIST_ADD(&verdict->arena, &verdict->notes) = arena_printf(
            &verdict->arena, "%s is damaged, and was read as far as possible: %s%s", process->path,
            process->damage.items[0], process->damage.count > 1 ? ", and more." : ".");
    }
    if (damaged > DAMAGE_SHOWN)
        note_count(verdict, damaged - DAMAGE_SHOWN, "more file", "Damage was found in %s.");
}

void coverage_describe(const struct analysis *analysis, struct verdict *verdict)
{
    struct arena *arena = &verdict->arena;
    const struct job *job = analysis->job;
    struct tally tally = {0};
    for (size_t i = 0; i < job->processes.count; i++)
        count_process(&tally, job->processes.items[i]);
    list_watched(&tally, verdict);
    list_not_watched(&tally, verdict);

    for (size_t i = 0; i < job->notes.count; i++)
        *LIST_ADD(arena, &verdict->notes) = job->notes.items[i];
    if (analysis->missing_ranks.count && tally.traces)
        *LIST_ADD(arena, &verdict->notes) = arena_printf(
            arena, "There is no trace of %s, of %d. This verdict covers the others.",
            words_ranks(arena, analysis->missing_ranks.items, analysis->missing_ranks.count),
            analysis->world_size);
    note_count(verdict, tally.calls_dropped, "call", "The tracer had no room to store %s.");
    note_count(verdict, tally.records_dropped, "record",
               "The tracer had no room for %s of stacks, names or facts: raise LIBTRACE_SIZE.");
    note_count(verdict, tally.stacks_dropped, "call", "The stack is incomplete for %s.");
    note_count(verdict, tally.overfull, "process",
               "Only the oldest and newest kinds of failure were analysed in %s.");
    note_damage(job, verdict);
}
