/* Inside the simulated CUDA runtime, built once against each major version's headers.
 * Like the real one it is a layer over the driver, which it finds through dlopen, dlsym and
 * cuGetProcAddress. It keeps only each thread's last error and the names of kernels. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "tests/sim/core/core.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#pragma GCC visibility push(hidden)

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGetAttribute) X(cuDeviceGetName) \
    X(cuDeviceGetUuid) X(cuDeviceTotalMem) X(cuDeviceGetPCIBusId) X(cuDeviceGetByPCIBusId) \
    X(cuDeviceCanAccessPeer) X(cuDevicePrimaryCtxRetain) X(cuCtxGetCurrent) X(cuCtxSetCurrent) \
    X(cuCtxGetDevice) X(cuCtxSynchronize) X(cuCtxEnablePeerAccess) X(cuCtxSetLimit) \
    X(cuCtxGetLimit) X(cuCtxGetStreamPriorityRange) \
    X(cuStreamCreate) X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamGetPriority) \
    X(cuStreamGetFlags) X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamWaitEvent) \
    X(cuLaunchHostFunc) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) \
    X(cuEventRecordWithFlags) X(cuEventQuery) X(cuEventSynchronize) X(cuEventElapsedTime) \
    X(cuIpcGetEventHandle) X(cuIpcOpenEventHandle) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuStreamIsCapturing) \
    X(cuThreadExchangeStreamCaptureMode) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) \
    X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuUserObjectCreate) X(cuGraphRetainUserObject) \
    X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer) X(cuMemGetInfo) \
    X(cuPointerGetAttributes) X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle) \
    X(cuMemcpy) X(cuMemcpyAsync) X(cuMemcpyPeer) X(cuMemcpyPeerAsync) X(cuMemsetD8) \
    X(cuMemsetD8Async) X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuDeviceGetDefaultMemPool) \
    X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemAllocAsync) X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernel)
/* clang-format on */

struct driver {
#define DECLARE(name) __typeof__(name) *(name);
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    /* Its signature differs between the headers; the simulated driver has this one. */
    CUresult (*get_capture_info)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                                 const CUgraphNode **, size_t *);
};
extern struct driver driver;

/* What a function needs before its body may run. Each includes those before it. */
enum needs {
    NOTHING,
    DRIVER,
    INIT,
    CONTEXT,
};

/* The whole of an exported function. The driver's codes and the runtime's have the same values. */
#define CALL(needs, body) runtime_leave(runtime_enter(__func__, needs) ?: (cudaError_t)(body))
cudaError_t runtime_enter(const char *function, enum needs needs);
cudaError_t runtime_leave(cudaError_t code);

/* A body that only gives a value. */
#define GIVE(pointer, value) ((pointer) ? (*(pointer) = (value), 0) : cudaErrorInvalidValue)

CUresult runtime_set_device(int device);

/* The name of a kernel that was not registered here. Only the static build defines it. */
const char *runtime_kernel_symbol(const void *host_function) __attribute__((weak));

#pragma GCC visibility pop

#endif
