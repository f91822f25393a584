/*
 * Comparisons for the way to the real dlsym, which may call nothing in libc: a sanitizer hooks
 * strcmp, and asks dlsym for the real one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What follows `prefix` in `name`, or NULL if it does not start so. */
__attribute__((nonnull)) static inline const char *name_after(const char *name, const char *prefix)
{
    for (; *prefix; name++, prefix++)
        if (*name != *prefix)
            return NULL;
    return name;
}

static inline bool name_is(const char *name, const char *wanted)
{
    const char *rest = name_after(name, wanted);
    return rest && !*rest;
}
