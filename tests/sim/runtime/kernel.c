/* Kernels: the registration and launch calls that nvcc emits, and the public ones. */
#include "tests/sim/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

#define BUCKETS 4096
#define MAX_THREADS_PER_BLOCK 1024
#define BLOCKS_PER_MULTIPROCESSOR 2

struct kernel {
    const void *host_function;
    const char *name;
    CUfunction function; /* from its first launch on */
    struct kernel *next;
};

static struct kernel *kernels[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} pushed;

static struct kernel *kernel_at(const void *host_function)
{
    struct kernel **bucket = &kernels[(uintptr_t)host_function / sizeof(void *) % BUCKETS];
    pthread_mutex_lock(&lock);
    struct kernel *kernel = *bucket;
    while (kernel && kernel->host_function != host_function)
        kernel = kernel->next;
    if (!kernel) {
        kernel = malloc(sizeof *kernel);
        if (!kernel)
            sim_die("out of memory");
        *kernel = (struct kernel){.host_function = host_function, .next = *bucket};
        *bucket = kernel;
    }
    pthread_mutex_unlock(&lock);
    return kernel;
}

static CUresult get_function(CUfunction *function, const void *host_function)
{
    if (!host_function)
        return (CUresult)cudaErrorInvalidDeviceFunction;
    struct kernel *kernel = kernel_at(host_function);
    if (!kernel->function) {
        const char *name = kernel->name;
        if (!name)
            name = runtime_kernel_symbol ? runtime_kernel_symbol(host_function) : "unregistered";
        CUmodule module;
        CUresult code = driver.cuModuleLoadData(&module, host_function)
                            ?: driver.cuModuleGetFunction(&kernel->function, module, name);
        if (code)
            return code;
    }
    *function = kernel->function;
    return CUDA_SUCCESS;
}

static CUresult launch(const void *host_function, dim3 grid, dim3 block, void **arguments,
                       size_t shared, cudaStream_t stream)
{
    unsigned threads = block.x * block.y * block.z;
    if (!grid.x || !grid.y || !grid.z || !threads || threads > MAX_THREADS_PER_BLOCK)
        return (CUresult)cudaErrorInvalidConfiguration;
    CUfunction function = NULL;
    return get_function(&function, host_function)
               ?: driver.cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                        (unsigned)shared, stream, arguments, NULL);
}

static cudaError_t get_attributes(struct cudaFuncAttributes *attributes)
{
    /* Field by field, since the caller's struct may be from an older, shorter header. */
    attributes->sharedSizeBytes = attributes->constSizeBytes = attributes->localSizeBytes = 0;
    attributes->maxThreadsPerBlock = MAX_THREADS_PER_BLOCK;
    attributes->numRegs = 32;
    attributes->ptxVersion = sim_machine()->major * 10 + sim_machine()->minor;
    attributes->binaryVersion = attributes->ptxVersion;
    attributes->maxDynamicSharedSizeBytes = 48 << 10;
    return cudaSuccess;
}

void **__cudaRegisterFatBinary(void *image)
{
    return calloc(1, sizeof(void *));
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
}

void __cudaUnregisterFatBinary(void **handle)
{
    free(handle);
}

void __cudaRegisterVar(void **handle, char *host_variable)
{
}

void __cudaRegisterFunction(void **handle, const char *host_function, char *device_function,
                            const char *name)
{
    kernel_at(host_function)->name = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    pushed = (__typeof__(pushed)){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
/* What nvcc 13 emits for <<<>>>. Here a kernel's handle is its host function. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_function)
{
    return GIVE(kernel, (cudaKernel_t)host_function);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream)
{
    return CALL(CONTEXT, launch(kernel, grid, block, arguments, shared, stream));
}
#endif

cudaError_t cudaLaunchKernel(const void *host_function, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    return CALL(CONTEXT, launch(host_function, grid, block, arguments, shared, stream));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *host_function,
                                void **arguments)
{
    return CALL(CONTEXT, launch(host_function, config->gridDim, config->blockDim, arguments,
                                config->dynamicSmemBytes, config->stream));
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *host_function)
{
    return CALL(CONTEXT, get_function(function, host_function));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *host_function)
{
    return CALL(CONTEXT, get_attributes(attributes));
}

cudaError_t cudaFuncSetAttribute(const void *host_function, enum cudaFuncAttribute which, int value)
{
    return CALL(CONTEXT, cudaSuccess);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *host_function,
                                                                   int threads, size_t shared,
                                                                   unsigned flags)
{
    return CALL(CONTEXT, GIVE(blocks, BLOCKS_PER_MULTIPROCESSOR));
}
