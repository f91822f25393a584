/* What each stub stands for. Thread-safe and lock-free. */
#pragma once

#include "include/format.h"
#include "preload/call/function.h"

struct binding {
    void *target; /* NULL if nothing that is loaded defines it */
    const struct function *function;
    uint8_t door;
    bool guessed; /* its signature may not be that of `function` */
};

/* Where a call of stub `entry` from `caller` would have gone without the shim. */
struct binding entries_bind(uint32_t entry, const void *caller);

/* A stub for the binding, the same each time. Its own target, if that is a stub or none is left. */
void *entries_wrap(struct binding binding);

bool entries_is_export(const void *address);

/* The function that a stub stands for when `caller` calls it. Any other address is unchanged. */
const void *entries_unwrap(const void *address, const void *caller);
