/* Door 4: the CUDA runtime that is linked into NCCL. */
#pragma once

/* Before a call to this address in NCCL. The first caller hooks that library's runtime, and others
 * wait for it. On the side stack, with the trace open. */
void static_runtime_open(const void *nccl_function);
