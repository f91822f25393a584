#include "decoder/read/log/join.h"

#include "decoder/base/map.h"
#include "decoder/base/text.h"
#include "decoder/model/log_facts.h"
#include "include/facts.h"

struct traces {
    struct job *job;
    size_t count; /* the job's first processes */
    struct map by_identity, by_pid, by_rank;
};

/* NCCL cuts the host's name at the first dot. */
static const char *identity(struct arena *arena, const struct process *process)
{
    const char *host = process_fact(process, FACT_HOST);
    host = host ? host : "";
    return arena_printf(arena, "%.*s:%u", (int)strcspn(host, "."), host, process->pid);
}

static void index_traces(struct traces *traces, struct arena *arena)
{
    for (size_t i = 0; i < traces->count; i++) {
        struct process *trace = traces->job->processes.items[i];
        *map_slot_text(&traces->by_identity, identity(arena, trace)) = trace;
        void **by_pid = map_slot_number(&traces->by_pid, trace->pid);
        *by_pid = *by_pid ? (void *)traces : trace; /* `traces` marks a pid that several have */
        for (size_t n = 0; n < trace->ranks.count; n++)
            *map_slot_number(&traces->by_rank, trace->ranks.items[n]) = trace;
    }
}

static struct process *find_trace(const struct traces *traces, struct arena *arena,
                                  const struct process *process)
{
    struct process *ranked =
        process->ranks.count ? map_get_number(&traces->by_rank, process->ranks.items[0]) : NULL;
    if (!process->pid)
        return ranked;
    struct process *same = map_get_text(&traces->by_identity, identity(arena, process));
    if (same || (ranked && ranked->pid == process->pid))
        return same ? same : ranked;
    void *by_pid = map_get_number(&traces->by_pid, process->pid);
    if (!by_pid || by_pid == traces)
        return NULL;
    return process_fact(process, FACT_HOST) && process_fact(by_pid, FACT_HOST) ? NULL : by_pid;
}

static void lend_facts(struct process *trace, const struct process *process, const char *prefix)
{
    for (size_t i = 0; i < process->facts.count; i++) {
        const struct fact *fact = &process->facts.items[i];
        if (text_starts_with(fact->key, prefix) && !process_fact(trace, "%s", fact->key))
            process_set_fact(trace, fact->key, fact->value);
    }
}

/* A trace cannot see the signal that killed its process, and the launcher can. */
static void lend(struct process *trace, const struct process *process)
{
    lend_facts(trace, process, "log.");
    lend_facts(trace, process, FACT_DRIVER_VERSION);
    if (trace->ending == ENDING_DIED && process->ending == ENDING_SIGNALLED) {
        trace->ending = ENDING_SIGNALLED;
        trace->status = process->status;
    }
}

struct join_counts join_processes(struct job *job, struct process **processes, size_t count)
{
    struct join_counts counts = {0};
    struct arena scratch = {0};
    struct traces traces = {.job = job, .count = job->processes.count};
    index_traces(&traces, &scratch);
    for (size_t i = 0; i < count; i++) {
        struct process *process = processes[i];
        struct process *trace = find_trace(&traces, &scratch, process);
        bool anonymous = !process->pid && !process->ranks.count;
        if (trace || (anonymous && traces.count == 1)) {
            lend(trace ? trace : job->processes.items[0], process);
            counts.known++;
        } else if (anonymous && traces.count > 0) {
            for (size_t n = 0; n < traces.count; n++) {
                lend_facts(job->processes.items[n], process, LOG_XID_PREFIX);
                lend_facts(job->processes.items[n], process, LOG_OUT_OF_MEMORY);
            }
        } else if (process->ranks.count &&
                   map_get_number(&traces.by_rank, process->ranks.items[0])) {
            counts.foreign++;
        } else {
            *LIST_ADD(&job->arena, &job->processes) = process;
            counts.added++;
            continue;
        }
        process_free(process);
    }
    map_free(&traces.by_identity, NULL);
    map_free(&traces.by_pid, NULL);
    map_free(&traces.by_rank, NULL);
    arena_free(&scratch);
    return counts;
}
