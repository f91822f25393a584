/* A preload that does to cuLaunchKernel what a peer would: LTTng-UST's two tracepoints if
 * WITH_LTTNG is defined, and otherwise unw_backtrace and nothing else. */
#include <dlfcn.h>

#include "tests/jobs/shim/driver.h"

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tools/bench/calls/tracepoints.h"
#else
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

static __typeof__(cuLaunchKernel) *real;

__attribute__((constructor)) static void find_real(void)
{
    real = (__typeof__(real))dlsym(RTLD_NEXT, "cuLaunchKernel");
}

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra)
{
#ifdef WITH_LTTNG
    unsigned sizes[] = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes};
    lttng_ust_tracepoint(bench, launch, kernel, sizes, stream);
#else
    void *frames[128];
    unw_backtrace(frames, sizeof frames / sizeof *frames);
#endif
    int code = real(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                    arguments, extra);
#ifdef WITH_LTTNG
    lttng_ust_tracepoint(bench, launched, code);
#endif
    return code;
}
