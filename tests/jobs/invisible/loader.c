/* Cases about the dynamic loader. The program links no GPU library. */
#include "tests/jobs/invisible/cases.h"
#include "tests/jobs/invisible/mock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int query(void);
typedef int giver(int *);

static void *open_library(const char *path, int flags)
{
    void *library = dlopen(path, RTLD_NOW | flags);
    if (!library) {
        puts(dlerror());
        exit(1);
    }
    return library;
}

static int ask(void *library, const char *name)
{
    return ((query *)dlsym(library, name))();
}

static int given(void *function)
{
    int value = -1;
    ((giver *)function)(&value);
    return value;
}

static void show_error(void)
{
    const char *message = dlerror();
    printf("dlerror: %s\n", message ? message : "none");
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

CASE(absent)
{
    const char *names[] = {"cuInit", "cudaMalloc", "ncclAllReduce", "hipMalloc", "ibv_reg_mr"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        for (size_t j = 0; j < sizeof names / sizeof *names; j++) {
            printf("%p ", dlsym(handles[i], names[j]));
            show_error();
        }
        void *address = dlvsym(handles[i], "cudaMalloc", "libcudart.so.12");
        printf("%p %d\n", address, dlerror() != NULL);
    }
    printf("threads %d\n", count_entries("/proc/self/task"));
}

CASE(scopes)
{
    void *plugin = open_library(arguments[0], RTLD_LOCAL);
    printf("own %d ", ask(plugin, "plugin_finds_its_own"));
    printf("neighbour %d ", ask(plugin, "plugin_opens_its_neighbour"));
    printf("leaked %d ", dlsym(RTLD_DEFAULT, "cudaGetDeviceCount") != NULL);
    printf("number %d\n", ask(plugin, "plugin_runtime"));
}

CASE(deepbind)
{
    printf("%d\n", ask(open_library(arguments[0], RTLD_DEEPBIND), "plugin_runtime"));
}

CASE(plugins)
{
    for (int round = 0; round < 2; round++) {
        for (char **path = arguments; *path; path++) {
            void *plugin = open_library(*path, RTLD_LOCAL);
            printf("%d ", ask(plugin, "plugin_runtime"));
            printf("%d\n", ask(plugin, "plugin_nccl"));
        }
    }
}

/* As when an extension with a runtime of its own is imported before PyTorch. */
CASE(later_global)
{
    void *early = open_library(arguments[0], RTLD_LOCAL);
    printf("%d\n", ask(early, "plugin_runtime"));
    void *global = open_library(arguments[1], RTLD_GLOBAL);
    for (int round = 0; round < 2; round++) {
        printf("%d ", ask(global, "plugin_runtime"));
        printf("%d ", ask(early, "plugin_runtime"));
        printf("%d\n", ask(early, "plugin_nccl"));
    }
}

CASE(waiting_message)
{
    query *runtime = dlsym(open_library(arguments[0], RTLD_LOCAL), "plugin_runtime");
    dlopen("libmissing.so", RTLD_NOW);
    runtime();
    show_error();
}

/* The second usually lands where the first was. */
CASE(reload)
{
    for (char **path = arguments; *path; path++) {
        void *plugin = open_library(*path, RTLD_LOCAL);
        printf("%d %d\n", ask(plugin, "plugin_runtime"), given(dlsym(plugin, "ncclGetVersion")));
        dlclose(plugin);
        printf("unloaded %d\n", !dlopen(*path, RTLD_NOW | RTLD_NOLOAD));
    }
}

CASE(errors)
{
    void *library = open_library(arguments[0], RTLD_LOCAL);
    errno = EDOM;
    int (*init)(unsigned) = dlsym(library, "cuInit");
    int (*allocate)(uintptr_t *, size_t) = dlsym(library, "cuMemAlloc_v2");
    printf("errno %d\n", errno);
    show_error();
    printf("%p\n", dlsym(library, "cuMissing"));
    errno = EDOM;
    init(0);
    printf("errno %d\n", errno);
    allocate(NULL, 0);
    printf("errno %d\n", errno);
    show_error();
    allocate(NULL, 0);
    show_error();
}

/* Programs find a library's folder, and its version, from the address of one of its functions. */
CASE(addresses)
{
    void *library = open_library(arguments[0], RTLD_GLOBAL);
    void *address = dlsym(library, "cuInit");
    Dl_info info;
    dladdr(address, &info);
    printf("%s in %s\n", info.dli_sname, basename(info.dli_fname));
    printf("same %d\n", address == dlsym(RTLD_DEFAULT, "cuInit"));
    printf("curl %d\n", given(dlsym(library, "curl_easy_init")));
}

CASE(variants)
{
    static const struct {
        const char *name;
        int version, flags;
    } requests[] = {{"cuCtxGetDevice", 2000, 0},
                    {"cuCtxGetDevice", 13000, 0},
                    {"cuCtxGetDevice", 99000, 0},
                    {"cuStreamQuery", 2000, 1},
                    {"cuStreamQuery", 7000, 2},
                    {"cuMissing", 2000, 0},
                    {"", 0, 0}};
    __typeof__(cuGetProcAddress_v2) *get =
        dlsym(open_library(arguments[0], 0), "cuGetProcAddress_v2");
    int status;
    void *address;
    get("cuGetProcAddress", (void **)&get, 12000, 0, &status);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        get(requests[i].name, &address, requests[i].version, requests[i].flags, &status);
        printf("%d/%d ", address ? given(address) : 0, status);
    }
    get("cuFromTheFuture", &address, 99000, 0, &status);
    int (*future)(int *, long, long, long, long, long, long, long, double) = address;
    future(&status, 1, 2, 4, 8, 16, 32, 64, 128.0);
    printf("%d\n", status);
}

CASE(by_name)
{
    int (*init)(unsigned) = dlsym(open_library(arguments[0], 0), "cuInit");
    printf("%d\n", init(7));
}

CASE(mapped_names)
{
    int (*init)(unsigned) = dlsym(open_library(arguments[0], 0), "cuInit");
    init(0);
    char line[1024];
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "libcud") || strstr(line, "libnccl") || strstr(line, "libamdhip");
    fclose(maps);
    printf("%d\n", count);
}

enum {
    WORKERS = 4
};
static atomic_bool stop;
static atomic_int mistakes;
static int (*init_driver)(unsigned);

/* A stack that has not been seen makes the shim unwind, and so look at the loaded objects. */
static __attribute__((noinline)) void call_at_depth(int depth)
{
    if (depth)
        call_at_depth(depth - 1);
    else
        mistakes += init_driver(0) || dlsym(RTLD_NEXT, "puts") != puts;
    __asm__ volatile("");
}

static void *keep_calling(void *unused)
{
    for (int depth = 0; !stop; depth++)
        call_at_depth(depth % 40);
    return unused;
}

static void beside_callers(const char *driver, void (*work)(const char *), const char *argument,
                           int times)
{
    pthread_t workers[WORKERS];
    init_driver = dlsym(open_library(driver, 0), "cuInit");
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, keep_calling, NULL);
    while (times--)
        work(argument);
    stop = true;
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("mistakes %d\n", mistakes);
}

static void load_and_unload(const char *path)
{
    dlclose(open_library(path, 0));
}

CASE(load_under_load)
{
    beside_callers(arguments[0], load_and_unload, arguments[1], atoi(arguments[2]));
}

static void fork_and_load(const char *path)
{
    int status;
    /* Unloading makes every thread unwind afresh, while the fork happens. */
    load_and_unload(path);
    if (!fork()) {
        alarm(20);
        load_and_unload(path);
        _exit(0);
    }
    wait(&status);
    mistakes += status != 0;
}

CASE(fork_under_load)
{
    beside_callers(arguments[0], fork_and_load, arguments[1], atoi(arguments[2]));
}
