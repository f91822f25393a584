/* Where a thread stood when its trace ended. */
#pragma once

#include "decoder/read/trace/cursor.h"

/* Describes a thread from the newest of its `count` blocks, in the process's arena. `kept` is the
 * whole process's. False if that block cannot be read. */
bool thread_read(struct trace *trace, const struct block_place *places, size_t count,
                 struct kept_calls kept, struct thread *thread);

/* A launch can block too, and has no Python stack of its own. One that was read while it was in
 * flight is the same. The process's collectives must have been read. */
void thread_add_stalled_python(const struct process *process, struct thread *thread);
