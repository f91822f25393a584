/* Spreads independent pieces of work over the processors. */
#pragma once

#include <stddef.h>

/* Calls work(context, i) for each i below `count`, and returns when all are done. `label` names
 * the work on the progress bar. */
void parallel_for(const char *label, size_t count, void (*work)(void *, size_t), void *context);
