/* Reads a run of bytes a piece at a time, since a checked read for each would cost a system call
 * for each. Private to preload/python/. */
#pragma once

#include "preload/python/interpreter.h"

struct python_window {
    uintptr_t start;
    size_t size;
    bool failed; /* a byte was out of range or unreadable, and was given as 0 */
    size_t held_from, held;
    uint8_t bytes[128];
};

static inline uint8_t python_window_byte(struct python_window *window, size_t index)
{
    if (window->failed || index >= window->size) {
        window->failed = true;
        return 0;
    }
    if (index - window->held_from >= window->held) {
        window->held_from = index - index % sizeof window->bytes;
        size_t left = window->size - window->held_from;
        window->held = left < sizeof window->bytes ? left : sizeof window->bytes;
        window->failed =
            !python_read(false, window->bytes, window->start + window->held_from, window->held);
    }
    return window->failed ? 0 : window->bytes[index - window->held_from];
}
