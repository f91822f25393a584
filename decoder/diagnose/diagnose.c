#include "decoder/diagnose/diagnose.h"

void diagnose_job(const struct job *job, struct verdict *verdict)
{
    verdict->job = job;
    verdict->status = STATUS_OK;
    for (size_t i = 0; i < job->processes.count; i++) {
        const struct process *process = job->processes.items[i];
        if (process->ending == ENDING_EXITED && process->status != 0)
            verdict->status = STATUS_FAILED;
    }
}
