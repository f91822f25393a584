/* A call's arguments and result, as text for a terminal and as JSON. All of it comes out escaped.
 */
#pragma once

#include "decoder/base/text.h"
#include "decoder/model/call.h"

/* "cudaMalloc(size=1024, devPtr=[0x7f00])". Fields nest in braces, and outputs are in brackets. */
void render_call(struct text *text, const struct call *call);

/* "cudaErrorNotSupported (801)", "cudaSuccess", or "? (in flight)". */
void render_result(struct text *text, const struct call *call);

/* The code's name, or NULL if it has none or is no status. */
const char *render_code_name(const struct call *call);

/* Whether the call has returned, with a result that the trace holds. */
bool render_has_code(const struct call *call);

/* The members from "function" to "message", with no braces around them. */
void render_call_members(struct text *text, const struct call *call);

/* An array of frames; an empty one for NULL. */
void render_stack_json(struct text *text, const struct stack *stack);
