/* A library that links a mock, as a Python extension links the runtime. */
#include "tests/jobs/invisible/mock.h"

#include <dlfcn.h>

int plugin_runtime(void)
{
    int number = -1;
    cudaGetDeviceCount(&number);
    return number;
}

int plugin_nccl(void)
{
    int number = -1;
    ncclGetVersion(&number);
    return number;
}

/* Only this library's own scope holds either name. */
int plugin_finds_its_own(void)
{
    return dlsym(RTLD_DEFAULT, "plugin_nccl") && dlsym(RTLD_DEFAULT, "cudaGetDeviceCount") &&
           dlsym(RTLD_NEXT, "ncclGetVersion");
}

/* By its $ORIGIN. */
int plugin_opens_its_neighbour(void)
{
    return dlopen("libneighbour.so", RTLD_NOW) != NULL;
}

#ifdef CALLS_WHILE_LOADING
__attribute__((constructor, destructor)) static void call(void)
{
    cuInit(0);
}
#endif
