/* Keeps the shim's doings out of a forked child. */
#pragma once

#include "preload/base/system.h"

/*
 * Between these two, fork() in another thread waits. They go around the loader's and the
 * unwinder's locks: a child that inherited one held would hang in its own dlopen. They may nest.
 */
void fork_hold(void);
void fork_release(void);

/* Runs in each forked child, before the PER_TRACE statics are zeroed. There is one such handler. */
void fork_set_child_handler(void (*handler)(void));
