/*
 * Copies the live file to a folder that cannot hold it. A thread of its own does that, because a
 * write there may never return. Without publish_to, the rest do nothing.
 */
#pragma once

#include "preload/base/system.h"

void publish_to(const char *folder, const char *name);
void publish_start(void);
const char *publish_path(void); /* or NULL */

enum publish_extent {
    PUBLISH_SUMMARY, /* all but the ring */
    PUBLISH_WHOLE,
    PUBLISH_FINAL, /* whole, and the live file is then removed */
};

/* Waits a bounded time for the copy, and not at all while an earlier one is overdue. Safe in a
 * signal handler. */
void publish_now(enum publish_extent extent);
void publish_soon(enum publish_extent extent);

/* Ends the thread. */
void publish_stop(void);
