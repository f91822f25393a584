/* One small library that stands for the driver, a runtime or NCCL, by the name it is built with. */
#ifndef MOCK_H
#define MOCK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What cuCtxSynchronize does on this thread, so that a test can act from inside a traced call. */
void mock_during_call(void (*action)(void));

int cuInit(unsigned flags);
int cuCtxSynchronize(void);
/* Fails with 2 and sets errno if `size` is 0. */
int cuMemAlloc_v2(uintptr_t *pointer, size_t size);
int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *status);
/* These two give the number that the library was built with. */
int cudaGetDeviceCount(int *count);
int ncclGetVersion(int *version);

#ifdef __cplusplus
}
#endif

#endif
