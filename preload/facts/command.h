/* Command lines, as they are stored. Keeps no state. */
#pragma once

#include <stddef.h>

/* Turns arguments that each end in NUL, as in /proc/PID/cmdline, into one line for a shell with the
 * credentials redacted. An unfinished last argument is left out, as are those that do not fit, and
 * the line then ends in "...". */
void command_format(const char *arguments, size_t length, char *out, size_t size);
