/* Lines for an NCCL that has none, from the index of where each release makes its calls. */
#pragma once

#include "decoder/model/process.h"

/* Completes the frame that made the call, if it is NCCL's, has no line, and NCCL's source makes
 * that call in one place only. */
void stripped_nccl_place(const struct process *process, const struct call *call);
