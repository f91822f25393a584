#include "decoder/diagnose/rules/hang/phrases.h"

#include <ctype.h>
#include <inttypes.h>

#include "decoder/analyse/calls.h"
#include "decoder/analyse/words.h"
#include "decoder/base/text.h"
#include "decoder/model/names.h"

const char *phrase_source(struct arena *arena, const struct site *site, const struct stack *python)
{
    const struct frame *frame = words_users_frame(python);
    if (frame && frame->file)
        return arena_printf(arena, "%s:%u", text_file_name(frame->file), frame->line);
    return site ? call_source(arena, &(struct call){.site = site}) : NULL;
}

static const char *located(struct arena *arena, const char *what, const struct site *site,
                           const struct stack *python)
{
    const char *source = phrase_source(arena, site, python);
    return source ? arena_printf(arena, "%s at %s", what, source) : what;
}

static const char *type_name(struct arena *arena, unsigned type)
{
    const char *name = names_enum("ncclDataType_t", type);
    if (!name)
        return arena_printf(arena, "type %u", type);
    char *shortened = arena_strdup(arena, name + strlen("nccl"));
    shortened[0] = (char)tolower((unsigned char)shortened[0]);
    return shortened;
}

const char *phrase_operation(struct arena *arena, const struct operation *operation)
{
    const char *name = operation->site->function->name;
    enum api_action action = operation_action(operation);
    const char *what;
    if (action == API_ACTION_GRAPH_LAUNCH) {
        what = arena_printf(arena, "%s (a graph with %s)", name,
                            words_count(arena, operation->count, "collective"));
    } else {
        const char *peer = "";
        if (operation->peer >= 0)
            peer = arena_printf(arena, ", %s=%d", action == API_ACTION_COLLECTIVE ? "root" : "peer",
                                operation->peer);
        what = arena_printf(arena, "%s(count=%" PRIu64 ", %s%s)", name, operation->count,
                            type_name(arena, operation->data_type), peer);
    }
    return located(arena, what, operation->site, operation->python);
}

static void add_value(struct arena *arena, struct call *call, enum api_role role, int64_t number)
{
    const struct function *function = call->site->function;
    for (size_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i].role == role)
            *LIST_ADD(arena, &call->values) = (struct value){
                .parameter = &function->parameters.items[i], .number = (uint64_t)number};
}

static const struct call *joining_call(struct arena *arena, const struct member *member)
{
    const struct communicator *communicator = member->communicator;
    if (!communicator->site)
        return NULL;
    for (size_t i = 0; i < member->process->milestones.count; i++) {
        const struct call *milestone = &member->process->milestones.items[i];
        if (milestone->site == communicator->site && milestone->time_ns == communicator->time_ns)
            return milestone;
    }
    struct call *call = ARENA_NEW(arena, struct call);
    *call = (struct call){.site = communicator->site,
                          .python = communicator->python,
                          .state = CALL_IN_FLIGHT,
                          .timed = true,
                          .repeat = 1,
                          .time_ns = communicator->time_ns};
    add_value(arena, call, API_ROLE_RANK_COUNT, communicator->rank_count);
    add_value(arena, call, API_ROLE_RANK, communicator->rank);
    return call;
}

const struct call *step_call(struct arena *arena, const struct step *step)
{
    const struct operation *operation = step->operation;
    if (!operation)
        return joining_call(arena, step->member);
    struct call *call = ARENA_NEW(arena, struct call);
    *call = (struct call){
        .site = operation->site,
        .python = operation->python,
        .state = operation->state == OPERATION_IN_CALL ? CALL_IN_FLIGHT : CALL_RETURNED,
        .timed = true,
        .repeat = 1,
        .time_ns = operation->time_ns,
    };
    add_value(arena, call, API_ROLE_COUNT, (int64_t)operation->count);
    add_value(arena, call, API_ROLE_DATA_TYPE, operation->data_type);
    if (operation->reduction != TRACE_OP_ABSENT)
        add_value(arena, call, API_ROLE_REDUCTION, operation->reduction);
    add_value(arena, call, API_ROLE_PEER, operation->peer);
    add_value(arena, call, API_ROLE_STREAM, (int64_t)operation->stream);
    return call;
}

const char *phrase_step(struct arena *arena, const struct step *step)
{
    if (step->operation)
        return arena_printf(arena, "issued %s", phrase_operation(arena, step->operation));
    const struct communicator *communicator = step->member->communicator;
    const char *what = communicator->site ? communicator->site->function->name : "NCCL";
    if (communicator->rank_count > 0)
        what = arena_printf(arena, "%s for %s", what,
                            words_count(arena, (uint64_t)communicator->rank_count, "rank"));
    return arena_printf(arena, "called %s",
                        located(arena, what, communicator->site, communicator->python));
}

const char *phrase_clique(struct arena *arena, const struct clique *clique)
{
    if (clique->name)
        return arena_printf(arena, "communicator \"%s\"", clique->name);
    return arena_printf(arena, "communicator %zu", clique->index + 1);
}

const char *phrase_meeting(struct arena *arena, const struct meeting *meeting)
{
    const struct clique *clique = meeting->clique;
    if (meeting->kind == MEETING_JOIN && clique->origin == TRACE_COMM_SPLIT && clique->parent)
        return arena_printf(arena, "the split of %s", phrase_clique(arena, clique->parent));
    const char *name = phrase_clique(arena, clique);
    if (meeting->kind == MEETING_JOIN)
        return arena_printf(arena, "the set-up of %s", name);
    if (meeting->kind == MEETING_COLLECTIVE)
        return arena_printf(arena, "collective #%" PRIu64 " of %s", meeting->sequence, name);
    return arena_printf(arena, "transfer #%" PRIu64 " from rank %d to rank %d of %s",
                        meeting->sequence, meeting->sender, meeting->receiver, name);
}

static const struct call *last_call(const struct process *process)
{
    const struct call *last = NULL;
    for (size_t i = 0; i < process->threads.count; i++) {
        const struct thread *thread = &process->threads.items[i];
        for (size_t n = 0; n < thread->last_calls.count; n++) {
            const struct call *call = &thread->last_calls.items[n];
            if (!call->depth && !(call->site->function->flags & API_GETTER) &&
                !call_made_by_nccl(call) && (!last || call->time_ns >= last->time_ns))
                last = call;
        }
    }
    return last;
}

/* NULL if it has issued something since the threads were read. */
static const struct stack *main_thread(const struct process *process)
{
    const struct collectives *collectives = &process->collectives;
    size_t count = collectives->operations.count;
    if (count && collectives->operations.items[count - 1].time_ns > collectives->python_threads_ns)
        return NULL;
    for (size_t i = 0; i < collectives->python_threads.count; i++)
        if (collectives->python_threads.items[i].tid == process->pid)
            return collectives->python_threads.items[i].python;
    return NULL;
}

static struct whereabouts waiting(struct arena *arena, const struct vigil *vigil)
{
    struct whereabouts where = {vigil->abort_ns ? "waited" : "waiting", vigil->python, NULL};
    if (!vigil->site)
        return where;
    const struct function *function = vigil->site->function;
    const char *how = arena_printf(arena, "%s in", where.phrase);
    if (function->flags & API_POLLS)
        how = vigil->abort_ns ? "polled" : "polling";
    where.phrase = located(arena, arena_printf(arena, "%s %s", how, function->name), vigil->site,
                           vigil->python);
    where.stack = vigil->site->stack;
    return where;
}

struct whereabouts whereabouts_of(struct arena *arena, const struct process *process,
                                  const struct vigil *vigil)
{
    const struct stack *python = main_thread(process);
    const struct call *last = vigil->wait.since_ns ? NULL : last_call(process);
    bool is_busy = last && process->last_seen_ns - last->time_ns < process->stall_ns / 2;
    struct whereabouts where = {.phrase = is_busy ? "still making GPU calls" : "in no GPU call"};
    if (vigil->wait.since_ns)
        where = waiting(arena, vigil);
    if (vigil->call || where.python)
        return where;
    if (python && python->frames.count) {
        where.python = python;
        where.stack = NULL;
        where.phrase =
            arena_printf(arena, "%s; main thread in %s", where.phrase, words_python(arena, python));
        return where;
    }

    if (last) {
        where.phrase = arena_printf(arena, "%s; the last was %s", where.phrase,
                                    located(arena, call_name(last), last->site, last->python));
        where.python = last->python;
        where.stack = last->site->stack;
    } else if (!vigil->wait.since_ns && process->collectives.operations.count) {
        const struct collectives *collectives = &process->collectives;
        const struct operation *newest =
            &collectives->operations.items[collectives->operations.count - 1];
        where.phrase = arena_printf(arena, "%s; last issued %s", where.phrase,
                                    phrase_operation(arena, newest));
    }
    return where;
}

const char *phrase_departure(struct arena *arena, const struct process *process)
{
    switch (process->ending) {
    case ENDING_EXITED:
        return arena_printf(arena, "exited with status %d", process->status);
    case ENDING_SIGNALLED:
        return arena_printf(arena, "ended by signal %d", process->status);
    case ENDING_DIED:
        return "died";
    case ENDING_EXECUTED:
        return "became another program";
    default:
        return "stopped recording";
    }
}
