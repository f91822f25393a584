/* Whose code a frame is, which decides whether a reader wants to see it. */
#pragma once

#include "decoder/model/call.h"

enum owner {
    OWNER_USER,
    OWNER_LIBRARY,     /* NCCL, cuBLAS and the like */
    OWNER_FRAMEWORK,   /* PyTorch, JAX, or any installed Python package */
    OWNER_RUNTIME,     /* the CUDA runtime and driver */
    OWNER_INTERPRETER, /* with its standard library */
    OWNER_SYSTEM,      /* libc and the like */
};

enum owner owner_of_frame(const struct frame *frame);

/* A short name for the code that the frame is in: its library, or its Python package. */
const char *owner_name(struct arena *arena, const struct frame *frame);
