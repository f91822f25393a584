/* The parsers, one for each source of lines. Each returns whether the line was of its kind. */
#pragma once

#include "decoder/read/log/voice.h"

bool hear_nccl(const struct line *line); /* and RCCL */
/* Whether raw text starts with an "NCCL INFO" message that hear_nccl has no use for. */
bool hear_nccl_is_chatter(const char *keyword);

bool hear_tracer(const struct line *line);
bool hear_launcher(const struct line *line); /* torchrun, Slurm, mpirun, the shell, the watchdog */
bool hear_machine(const struct line *line);  /* nvidia-smi, the kernel, listed variables */
bool hear_cluster(const struct line *line);  /* the loader, libibverbs, Open MPI, perftest */
bool hear_errors(const struct line *line);   /* tracebacks, exceptions, reports of GPU errors */

/* "NCCL version 2.25.1+cuda12.8", wherever it stands in `text`. */
bool hear_nccl_version(struct voices *voices, struct voice *voice, const char *text);
