/* A progress bar on stderr, shown only on a terminal and only once the work has proved slow.
 * There is one at a time. Thread-safe. */
#pragma once

#include <stddef.h>

void progress_begin(const char *label, size_t total);
void progress_step(void);
void progress_end(void);

/* Clears the bar's line for other output; a later step draws it again. */
void progress_erase(void);
