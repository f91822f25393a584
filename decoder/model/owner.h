/* Whose code a frame is, which decides whether a reader wants to see it. */
#pragma once

#include "decoder/model/call.h"

/* From the most telling to the least. */
enum owner {
    OWNER_USER,
    OWNER_LIBRARY,     /* NCCL, cuBLAS and the like */
    OWNER_FRAMEWORK,   /* PyTorch, JAX and the like */
    OWNER_PACKAGE,     /* any other installed Python package */
    OWNER_RUNTIME,     /* the CUDA runtime and driver */
    OWNER_INTERPRETER, /* with its standard library */
    OWNER_SYSTEM,      /* libc and the like */
};

enum owner owner_of_frame(const struct frame *frame);

/* A short name for the code that the frame is in: its library, or its Python package. */
const char *owner_name(struct arena *arena, const struct frame *frame);

/* Whose frames stand for the user's in this stack: a job may itself be an installed package. */
enum owner owner_of_job(const struct stack *stack);

/* The innermost of those frames, or NULL. The stack may be NULL. */
const struct frame *owner_users_frame(const struct stack *stack);
