/* The tables that map a code object's instructions to lines. Private to preload/python/. */
#pragma once

#include "preload/python/window.h"

/* The line of the instruction `offset` bytes into the code, or 0 if it has none. */
int python_line(unsigned minor, struct python_window *table, int first_line, int offset);
