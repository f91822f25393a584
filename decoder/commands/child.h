/* Runs a command as if nothing stood between it and whoever started this program. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int wait_status;
};

/* Passes on the signals that are sent to this process, and waits for the end. False, with errno,
 * if the command could not be started. */
bool child_run(char *const *command, struct child *child);
