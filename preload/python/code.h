/* Code objects. Private to preload/python/. */
#pragma once

#include "preload/base/hash.h"
#include "preload/python/interpreter.h"

/* Tells a code object from another that was later made at the same address. */
uint64_t python_code_identity(const struct python_layout *layout, bool direct, uintptr_t code);
