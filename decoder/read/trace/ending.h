/* How a process ended is known for certain only to its parent, which can add it to the trace. */
#pragma once

#include "decoder/model/process.h"

/* Puts a status from waitpid into the process and its trace's header. False, with errno, if the
 * file could not be written. */
bool ending_record(struct process *process, int wait_status);
