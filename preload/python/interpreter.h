/* The interpreter that python_attach found, and reads of its memory. Private to preload/python/. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "preload/base/memory.h"
#include "preload/python/layout.h"

/* These functions of CPython need no GIL and only read. */
struct python_interpreter {
    struct python_layout layout;
    uintptr_t code_type;
    uintptr_t (*own_thread)(void);
    uintptr_t (*main_interpreter)(void);
    uintptr_t (*first_thread)(uintptr_t interpreter);
    int (*is_finalizing)(void);
};

/* NULL unless an interpreter of a known layout is loaded. */
const struct python_interpreter *python_interpreter(void);

static inline bool python_read(bool direct, void *to, uintptr_t from, size_t size)
{
    if (!direct)
        return memory_read(to, (const void *)from, size);
    memcpy(to, (const void *)from, size);
    return true;
}

/* These two give 0 for memory that cannot be read. */
static inline uintptr_t python_word(bool direct, uintptr_t address)
{
    uintptr_t word;
    return python_read(direct, &word, address, sizeof word) ? word : 0;
}

static inline int32_t python_int(bool direct, uintptr_t address)
{
    int32_t value;
    return python_read(direct, &value, address, sizeof value) ? value : 0;
}
