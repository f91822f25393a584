/* Hooks the runtime inside the NCCL named by the first argument, with preload/patch/ and no more of
 * the shim, and prints what was hooked and what an NCCL call then went through.
 *
 * With "crowded" as the second argument, all free addresses near the library are taken first. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/patch/patch.h"

enum {
    JUMP_SEARCHED = 40,
    PAGE = 4096
};

static struct image nccl;
static int (*get_device)(int *);

static int traced_get_device(int *device)
{
    int code = get_device(device);
    printf("called cudaGetDevice %d\n", code);
    return code;
}

static bool known(void *context, const char *name)
{
    (void)context;
    return strncmp(name, "cuda", 4) == 0 && name[4] >= 'A' && name[4] <= 'Z' &&
           strncmp(name, "cudaPfn", 7) != 0;
}

static void *wrap(void *context, const char *name, void *original)
{
    (void)context;
    /* The trampoline ends with the address at which the function goes on. */
    for (size_t at = 0; at < JUMP_SEARCHED; at++) {
        uintptr_t address;
        memcpy(&address, (char *)original + at, sizeof address);
        if (image_room(&nccl, address, PF_X))
            printf("hooked %s %lu\n", name, address - nccl.bias);
    }
    if (strcmp(name, "cudaGetDevice") != 0)
        return original;
    get_device = original;
    return traced_get_device;
}

static int find_image(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    if (strcmp(module->dlpi_name, path) == 0)
        nccl = (struct image){module->dlpi_addr, module->dlpi_phdr, module->dlpi_phnum};
    return 0;
}

static void crowd(void)
{
    uintptr_t reach = (uintptr_t)5 << 29;
    for (size_t size = (size_t)1 << 28; size >= PAGE; size /= 16) {
        void *taken;
        do
            taken = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        while (taken != MAP_FAILED && (uintptr_t)taken > nccl.bias - reach);
    }
}

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    dl_iterate_phdr(find_image, argv[1]);
    if (argc > 2 && strcmp(argv[2], "crowded") == 0)
        crowd();

    printf("version %d\n", patch_runtime_version(&nccl));
    struct patch_report report = patch_runtime(&nccl, &(struct patch_client){known, wrap, NULL});
    printf("report %u %u %s\n", report.hooked, report.left, report.gap ? report.gap : "");
    printf("distance %ld\n", labs((long)(nccl.bias - (uintptr_t)get_device)));

    int (*init)(void **, int, const int *) = dlsym(library, "ncclCommInitAll");
    void *communicator;
    printf("returned %d\n", init(&communicator, 1, NULL));
    return 0;
}
