/* Runs the probe's tries in child processes, under a time limit. */
#pragma once

#include <sys/types.h>

#include "decoder/base/text.h"

struct child {
    const char *arguments[5]; /* the program first, and NULL last */

    struct text report; /* what it wrote to PROBE_REPORT_FD; the caller frees it */
    bool timed_out;
    int wait_status; /* unless it timed out or could not start */
    int start_error; /* an errno value, or 0 */

    pid_t pid;
    int fd;
};

/* Runs them side by side, at most PROBE_GPUS_MAX. It returns in little more than `limit_s`, even if
 * a child is stuck in the driver where no signal reaches it. */
void children_run(struct child *children, size_t count, unsigned limit_s);
