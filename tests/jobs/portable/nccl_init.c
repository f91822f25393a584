/* Starts the real NCCL named on the command line. With no driver, its own runtime fails. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *nccl = dlopen(argv[1], RTLD_NOW);
    if (!nccl) {
        puts(dlerror());
        return 2;
    }
    int (*init_all)(void **comms, int count, const int *devices) = dlsym(nccl, "ncclCommInitAll");
    void *comm;
    int result = init_all(&comm, 1, NULL);
    printf("ncclCommInitAll %d\n", result);
    return result;
}
