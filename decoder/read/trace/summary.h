/* Reads what a verdict needs of a trace, and leaves its ring alone. Different processes may be
 * read by different threads at once. */
#pragma once

#include "decoder/read/trace/pool.h"

/* Fills a new process from the trace at its path. Returns NULL, or why it cannot be read. */
const char *summary_read(struct process *process, struct pool *pool);
