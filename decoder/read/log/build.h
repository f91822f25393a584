/* Turns a merged voice into a process of the model. */
#pragma once

#include "decoder/read/log/voice.h"

/* The new process shares nothing with the voice. Sentences for the verdict become keys of `notes`.
 */
struct process *build_process(const struct voice *voice, struct map *notes);
/* Whether a call failed that the process is not known to have outlived. */
bool build_has_failure(const struct process *process);
