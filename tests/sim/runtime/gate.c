/* What every runtime call passes through: finding the driver, starting it, and the last error. */
#include "tests/sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>

#define MAJOR_VERSION (CUDART_VERSION / 1000 * 1000)

struct driver driver;
static CUresult (*get_proc_address)(const char *, void **, int, cuuint64_t, void *status);
static int driver_version;
static CUresult init_code;
static _Thread_local cudaError_t last_error;
static _Thread_local bool has_context;

static void *look_up(const char *name)
{
    void *address = NULL;
    int version = driver_version < CUDART_VERSION ? driver_version : CUDART_VERSION;
    get_proc_address(name, &address, version, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
    return address;
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return;
    get_proc_address =
        dlsym(library, CUDART_VERSION < 12000 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    driver.cuDriverGetVersion = dlsym(library, "cuDriverGetVersion");
    if (!get_proc_address || driver.cuDriverGetVersion(&driver_version))
        return;
#define LOOK_UP(name) driver.name = look_up(#name);
    DRIVER_FUNCTIONS(LOOK_UP)
    driver.get_capture_info = look_up("cuStreamGetCaptureInfo");
}

static void init_driver(void)
{
    bool usable = driver_version >= MAJOR_VERSION && driver.cuInit;
    init_code = usable ? driver.cuInit(0) : (CUresult)cudaErrorInsufficientDriver;
}

CUresult runtime_set_device(int device)
{
    CUcontext context;
    CUresult code =
        driver.cuDevicePrimaryCtxRetain(&context, device) ?: driver.cuCtxSetCurrent(context);
    has_context |= !code;
    return code;
}

static CUresult ensure_context(void)
{
    if (has_context)
        return CUDA_SUCCESS;
    CUcontext current = NULL;
    CUresult code = driver.cuCtxGetCurrent(&current);
    has_context = current;
    return code || current ? code : runtime_set_device(0);
}

cudaError_t runtime_enter(const char *function, enum needs needs)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT, started = PTHREAD_ONCE_INIT;
    int code = sim_enter(function);
    if (!code && needs >= DRIVER)
        pthread_once(&loaded, load_driver);
    if (!code && needs >= INIT) {
        pthread_once(&started, init_driver);
        code = init_code;
    }
    if (!code && needs >= CONTEXT)
        code = ensure_context();
    return code;
}

cudaError_t runtime_leave(cudaError_t code)
{
    if (code && code != cudaErrorNotReady)
        last_error = code;
    return sim_leave(code);
}

/* A kernel's fault is never cleared. */
static bool is_sticky(cudaError_t code)
{
    return code == cudaErrorECCUncorrectable || code == cudaErrorIllegalAddress ||
           code == cudaErrorLaunchTimeout || code == cudaErrorAssert ||
           (code >= cudaErrorHardwareStackError && code <= cudaErrorLaunchFailure);
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t code = (cudaError_t)sim_enter(__func__) ?: last_error;
    if (!is_sticky(code))
        last_error = cudaSuccess;
    return sim_leave(code);
}

cudaError_t cudaPeekAtLastError(void)
{
    return sim_leave(sim_enter(__func__) ?: (int)last_error);
}

static const struct sim_error *describe(const char *function, cudaError_t code)
{
    static const struct sim_error unknown = {0, "unrecognized error code",
                                             "unrecognized error code"};
    sim_enter(function);
    sim_leave(0);
    return sim_find_error(sim_errors, code) ?: &unknown;
}

const char *cudaGetErrorName(cudaError_t code)
{
    return describe(__func__, code)->name;
}

const char *cudaGetErrorString(cudaError_t code)
{
    return describe(__func__, code)->text;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return CALL(DRIVER, GIVE(version, driver_version));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return CALL(NOTHING, GIVE(version, CUDART_VERSION));
}

#if CUDART_VERSION < 12000
cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags)
{
    return CALL(INIT, get_proc_address(name, address, MAJOR_VERSION, flags, NULL));
}
#else
cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    return CALL(INIT, get_proc_address(name, address, MAJOR_VERSION, flags, status));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **address, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
{
    return CALL(INIT, get_proc_address(name, address, (int)version, flags, status));
}
#endif
