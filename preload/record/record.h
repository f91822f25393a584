/* Writes a call's entry and its return. This is the hot path: it takes no lock and makes no system
 * call. The thread must be busy, and the caller keeps errno. */
#pragma once

#include "preload/base/clock.h"
#include "preload/record/context.h"
#include "preload/record/failures.h"
#include "preload/record/helper.h"
#include "preload/record/observe.h"
#include "preload/record/threads.h"
#include "preload/record/values.h"

/* Ends the open calls beyond `depth`, which an exception or a longjmp has left. */
void record_abandon_calls(struct thread *thread, size_t depth);

/* What the functions below do when something is out of the ordinary. */
bool record_prepare_entry(struct thread *thread, const struct call_site *site);
void record_judge_result(struct call *call, int error);
bool record_reach_call(struct call *call);
bool record_fold(struct stream *stream, uint8_t **end);

/* Sets call->thread if it was recorded. */
HOT_INLINE void record_entry(struct thread *thread, struct call *call, const struct call_site *site)
{
    struct stream *stream = &thread->stream;
    const struct function *function = site->function;
    call->target = site->target;
    call->stack_words = site->stack_words;
    call->function = function;
    call->thread = NULL;
    call->stack_extent = site->stack_extent;
    call->door = site->door;
    call->flags = 0;
    if (unlikely(site->nesting < stream->depth || stream->depth == TRACE_MAX_NESTING ||
                 site->poor || thread->beat != __atomic_load_n(&helper_beats, __ATOMIC_RELAXED)) &&
        !record_prepare_entry(thread, site))
        return;
    call->thread = thread;
    call->site = site->id;
    call->has_poor_site = site->poor;
    call->depth = (uint8_t)stream->depth;
    call->python =
        unlikely(function->flags & API_PYTHON) ? context_python_stack(thread, KEPT_ORDINARY) : 0;

    stream_make_room(stream);
    uint8_t *out = stream->cursor;
    if (stream->previous_site != site->id || stream->entered)
        out = stream_end_repeats(stream, out);
    stream->entered = out;
    out = stream_put_event(out, TRACE_ENTER, site->id);
    if (!(function->flags & API_GETTER))
        out = stream_put_time(stream, out, clock_ticks());
    if (unlikely(function->flags & API_PYTHON))
        out = varint_put(out, call->python);
    out = values_put_inputs(call, out);
    call->time = call->end_time = stream->time;
    stream->open[stream->depth] =
        (struct open_call){call, function, stream->time, stream->ordinal++, site->id, call->python};
    stream->outer_serials[stream->depth + 1] = site->serial;
    STORE(stream->depth, stream->depth + 1);
    stream->calls += 1ull << TRACE_PROGRESS_SHIFT;
    stream_publish(stream, out);
    if (function->observed)
        observe_entry(call);
}

HOT_INLINE void record_write_return(struct stream *stream, struct call *call)
{
    bool is_getter = call->function->flags & API_GETTER;
    stream_make_room(stream);
    uint8_t *out = stream->cursor;
    if (!stream->entered) /* other events have come between */
        out = stream_end_repeats(stream, out);
    /* The usual flags are a constant, which spares the arithmetic. */
    if (likely(call->flags == TRACE_CALL_HAS_OUTPUTS))
        out = stream_put_event(out, TRACE_RETURN, TRACE_CALL_HAS_OUTPUTS);
    else
        out = stream_put_event(out, TRACE_RETURN, call->flags);
    if (unlikely(call->flags & TRACE_CALL_HAS_CODE))
        out = varint_put(out, call->code);
    if (!is_getter) {
        out = stream_put_time(stream, out, clock_ticks());
        call->end_time = stream->time;
    }
    if (call->flags & TRACE_CALL_HAS_OUTPUTS)
        out = values_put_outputs(call, out);
    if (likely(!stream->previous_site) || !record_fold(stream, &out)) {
        stream->previous = stream->entered;
        stream->previous_site = is_getter && stream->entered ? call->site : 0;
    }
    stream->entered = NULL;
    stream_publish(stream, out);
}

/* `error` is errno as the call left it. */
HOT_INLINE void record_return(struct thread *thread, struct call *call, int error)
{
    struct stream *stream = &thread->stream;
    const struct function *function = call->function;
    call->code = 0;
    if (likely(function->result == API_RESULT_STATUS && (uint32_t)call->result[0] == 0))
        call->flags |= TRACE_CALL_HAS_OUTPUTS;
    else
        record_judge_result(call, error);
    bool is_open =
        likely(stream->depth == call->depth + 1u && stream->open[call->depth].call == call) ||
        record_reach_call(call);
    if (likely(is_open))
        record_write_return(stream, call);
    if (unlikely(call->flags & TRACE_CALL_FAILED))
        failures_note(call, call->code);
    else if (unlikely(thread->watched_bits & failures_watch_bit(function)) &&
             function->action != API_ACTION_ASYNC_ERROR)
        failures_note_success(call);
    if (function->observed)
        observe_return(call);
    if (likely(is_open))
        STORE(stream->depth, call->depth);
}
