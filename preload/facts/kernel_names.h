/* Which name goes with which kernel handle. Thread-safe and lock-free, and it outlives a fork.
 * Past a million namings, or 64 MiB of copied names, further kernels stay unnamed. */
#pragma once

#include "preload/base/system.h"

#define KERNEL_NAME_LIMIT 8192

/* The compiler's registration. It only notes the two pointers: the name lies in the module. */
void kernel_names_register(const void *handle, const char *name);

/* These two return whether the handle may have meant something else until now. */
bool kernel_names_copy(const void *handle, const char *name);
bool kernel_names_derive(const void *handle, const void *source);

struct kernel_name {
    const char *text;   /* NULL if unknown; it may have been unloaded, so check before reading */
    const void *origin; /* the handle that this one was derived from, or itself */
};

/* May search every registration, so keep the answer. */
struct kernel_name kernel_names_find(const void *handle);
