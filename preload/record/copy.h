/* Copies a call out of the ring's reach. */
#pragma once

#include "preload/call/call.h"
#include "preload/record/stream.h"

#define COPY_MESSAGE_MAX 1024

struct call_copy {
    struct trace_call call;
    uint8_t data[2 * STREAM_EVENT_MAX + COPY_MESSAGE_MAX];
};

/* All but the outputs and the message. The call must be the thread's innermost open one. */
void copy_call(const struct call *call, struct call_copy *copy);

static inline size_t copy_size(const struct trace_call *call)
{
    return sizeof *call + call->inputs_size + call->outputs_size + call->message_size;
}

/* Keeps the first few calls at each site of an API_MILESTONE. */
void copy_begin_milestone(struct call *call);
void copy_end_milestone(const struct call *call);
