/* Stacks as columns of function, file and line, and library. */
#pragma once

#include "decoder/model/call.h"
#include "decoder/render/page.h"

enum stack_view {
    STACK_WHOLE,  /* every frame, with whole names and paths */
    STACK_CALL,   /* where the call was made, and then the user's own frames */
    STACK_CALLER, /* where the call was made, and no more */
    STACK_USER,   /* the user's own frames, and the framework's function that they called */
    STACK_BRIEF,  /* the same, but only the nearest */
};

/* Either stack may be NULL. The Python frames follow the native ones. */
void render_stacks(struct page *page, size_t indent, const struct stack *native,
                   const struct stack *python, enum stack_view view);

/* "main, train.py:41": the user's nearest frame, or else the innermost. Adds nothing without one.
 * The text is not escaped. */
void render_place(struct text *text, const struct stack *native, const struct stack *python);
