#include "decoder/analyse/hang/vigil.h"

#define BRIEF_WAITS_PER_STALL 8

static bool ended_well(const struct process *process)
{
    return process->ending == ENDING_EXECUTED ||
           (process->ending == ENDING_EXITED && process->status == 0);
}

/* A job may stop polling because it learnt of the end in a way that is not traced. */
static bool lasted(const struct process *process, const struct vigil *vigil)
{
    int64_t work_ns = process->collectives.last_work_ns;
    if (!vigil->wait.since_ns)
        return false;
    if (vigil->abort_ns)
        return work_ns <= vigil->abort_ns;
    if (ended_well(process))
        return false;
    if (process->last_seen_ns - vigil->wait.until_ns <= process->stall_ns / 2)
        return true;
    return process->ending != ENDING_ALIVE && work_ns <= vigil->wait.until_ns;
}

static void keep_longer(struct vigil *longest, const struct vigil *vigil)
{
    if (!longest->wait.since_ns || vigil_duration(vigil) > vigil_duration(longest))
        *longest = *vigil;
}

static struct vigil longest_call(const struct process *process)
{
    struct vigil longest = {0};
    for (size_t i = 0; i < process->threads.count && !ended_well(process); i++) {
        const struct thread *thread = &process->threads.items[i];
        if (thread->ended || !thread->in_flight.count)
            continue;
        const struct call *call = &thread->in_flight.items[0];
        if (!call->timed || (call->site->function->flags & API_IDLES))
            continue;
        struct vigil vigil = {.wait = {call->time_ns, process->last_seen_ns},
                              .call = call,
                              .site = call->site,
                              .python = call->python};
        keep_longer(&longest, &vigil);
    }
    return longest;
}

static struct vigil longest_for_work(const struct process *process)
{
    const struct collectives *collectives = &process->collectives;
    struct vigil longest = {0};
    for (size_t i = 0; i < collectives->lanes.count; i++) {
        const struct lane *lane = collectives->lanes.items[i];
        struct vigil vigil = {.wait = lane->wait,
                              .abort_ns = lane->abort_ns,
                              .site = lane->wait_site,
                              .python = lane->wait_python};
        if (lane->finished < lane->awaited && lasted(process, &vigil))
            keep_longer(&longest, &vigil);
    }
    for (size_t i = 0; i < collectives->communicators.count; i++) {
        const struct communicator *communicator = collectives->communicators.items[i];
        struct vigil vigil = {.wait = communicator->wait};
        if (communicator->flags & TRACE_COMM_ABORTED)
            vigil.abort_ns = communicator->end_ns;
        if (lasted(process, &vigil))
            keep_longer(&longest, &vigil);
    }
    return longest;
}

struct vigil vigil_of(const struct process *process)
{
    if (process->origin != ORIGIN_TRACE || process->stall_ns <= 0)
        return (struct vigil){0};
    struct vigil in_call = longest_call(process);
    struct vigil vigil = longest_for_work(process);

    /* A watchdog polls beside the call that the user wrote, and that call says more. */
    if (in_call.call && vigil_duration(&in_call) >= vigil_duration(&vigil) / 2 &&
        in_call.site->function->action != API_ACTION_COMM_ABORT) {
        vigil.call = in_call.call;
        vigil.site = in_call.site;
        vigil.python = in_call.python;
    }
    if (in_call.call &&
        (!vigil.wait.since_ns || vigil_duration(&in_call) > vigil_duration(&vigil))) {
        vigil.wait = in_call.wait;
        if (!vigil.site)
            vigil = in_call;
    }
    /* A rank that is at work is often caught in a call. */
    if (!vigil.abort_ns && vigil_duration(&vigil) < process->stall_ns / BRIEF_WAITS_PER_STALL)
        return (struct vigil){0};
    vigil.stalled = vigil_duration(&vigil) >= process->stall_ns;
    return vigil;
}

bool vigil_outlived(const struct vigil *vigil, const struct member *waiter,
                    const struct process *process, const struct member *its_member)
{
    const struct process *survivor = waiter->process;
    int64_t end_ns = process->last_seen_ns;
    if (its_member && its_member->communicator->ready_ns && waiter->communicator->ready_ns)
        end_ns += waiter->communicator->ready_ns - its_member->communicator->ready_ns;
    if (process == survivor || end_ns >= vigil->wait.since_ns + survivor->stall_ns)
        return false;
    if (survivor->ending == ENDING_ALIVE && process->ending != ENDING_ALIVE &&
        process->ending != ENDING_UNKNOWN)
        return true;
    return vigil->wait.until_ns - end_ns > survivor->stall_ns / 2;
}
