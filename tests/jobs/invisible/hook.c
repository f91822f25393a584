/* Another preload, made like the GPU-sharing ones: it exports cuInit, and hooks dlsym to hand out
 * its own. It prints each cuInit that it sees. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *(*next_dlsym)(void *, const char *);
static int (*looked_up)(unsigned);

static void find_next_dlsym(void)
{
    if (!next_dlsym)
        next_dlsym = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
}

int cuInit(unsigned flags)
{
    find_next_dlsym();
    int (*next)(unsigned) = next_dlsym(RTLD_NEXT, "cuInit");
    puts("hook saw a linked call");
    return next(flags);
}

static int init_by_handle(unsigned flags)
{
    puts("hook saw a looked-up call");
    return looked_up(flags);
}

void *dlsym(void *handle, const char *name)
{
    find_next_dlsym();
    void *address = next_dlsym(handle, name);
    if (handle == RTLD_NEXT || strcmp(name, "cuInit") != 0)
        return address;
    looked_up = address;
    return init_by_handle;
}
