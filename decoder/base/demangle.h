/* C++ names as people write them. Thread-safe. */
#pragma once

#include "decoder/base/text.h"

/* Adds the function's name, without its parameters or the suffix of a compiler's clone
 * (".part.0"). A symbol that is not mangled, or cannot be demangled, is added as it is. */
void demangle_add(struct text *text, const char *symbol);
