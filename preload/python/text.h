/* Python's str objects. Private to preload/python/. */
#pragma once

#include "preload/python/interpreter.h"

struct python_text {
    uintptr_t characters;
    size_t length;
    unsigned width; /* bytes for each character: 1, 2 or 4 */
};

bool python_text_open(const struct python_layout *layout, bool direct, uintptr_t object,
                      struct python_text *text);

/* Writes as many whole characters as fit, the first or the last ones, as terminated UTF-8. */
bool python_text_copy(const struct python_text *text, bool keep_end, char *out, size_t size);
