/*
 * Loads on the trace writer. Usage: writer STEP[=NUMBER]...
 * Numbered calls carry their thread's running count as N, and random bits that fill the ring.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/jobs/shim/driver.h"

enum {
    MAX_THREADS = 1024,
    NOT_READY = 600,
    BUSY_CALLS = 4000,
    CALLS_BETWEEN_RESTS = 2000
};

static __thread uint64_t numbered;
static pthread_barrier_t together;

/* The file "progress" holds how many calls have returned, and outlives any death. */
static volatile uint64_t *progress;

static void numbered_call(unsigned code)
{
    uint64_t noise = (numbered + 1) * 0x9e3779b97f4a7c15;
    cuMemsetD32_v2((noise ^ noise >> 29) * noise >> 17, code, numbered);
    numbered++;
}

static void calls(long count)
{
    while (count--)
        numbered_call(0);
}

/* Slowly enough for compression to keep up on a busy machine. */
static void paced(long count)
{
    for (long i = 0; i < count; i++) {
        numbered_call(0);
        if (i % CALLS_BETWEEN_RESTS == 0)
            usleep(1000);
    }
}

/* Rounds of one numbered call and three getters, which fold. */
static void counted(long rounds)
{
    int file = open("progress", O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof *progress) != 0)
        abort();
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (long call = 0; call != 4 * rounds; call++) {
        int device;
        if (call % 4 == 0)
            numbered_call(0);
        else
            cuCtxGetDevice(&device);
        ++*progress;
    }
}

static void fail(long code)
{
    numbered_call((unsigned)code);
}

/* A grid of 0 fails. */
static void launch(long grid)
{
    cuLaunchKernel(NULL, (unsigned)grid, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

/* Fails from this many different stacks. */
__attribute__((noinline)) static void fail_everywhere(long depth)
{
    numbered_call(1);
    if (depth > 1)
        fail_everywhere(depth - 1);
    __asm__ volatile("");
}

__attribute__((noinline)) static void branch(unsigned long path, int depth)
{
    if (depth == 0) {
        numbered_call(0);
    } else if (path & 1) {
        branch(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        branch(path >> 1, depth - 1);
        __asm__ volatile("nop; nop");
    }
}

static void stacks(long count)
{
    while (count--)
        branch((unsigned long)count, 20);
}

static void poll_stream(long count)
{
    for (long i = 0; i <= count; i++)
        cuStreamQuery((void *)(uintptr_t)(i < count ? NOT_READY : 0));
}

static void call_calls(void *count)
{
    calls((long)count);
}

static void nested(long count)
{
    cuLaunchHostFunc(NULL, call_calls, (void *)count);
}

static void *short_life(void *unused)
{
    calls(3);
    return unused;
}

static void short_threads(long count)
{
    while (count--) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_life, NULL);
        pthread_join(thread, NULL);
    }
}

static void *busy_life(void *unused)
{
    calls(1);
    pthread_barrier_wait(&together);
    calls(BUSY_CALLS - 1);
    pthread_barrier_wait(&together);
    return unused;
}

static void busy_threads(long count)
{
    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, busy_life, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Says "waiting", and goes on once the file "go" exists. */
static void await(long unused)
{
    (void)unused;
    puts("waiting");
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(1000);
}

static void print_peak_memory(long unused)
{
    (void)unused;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM", strlen("VmHWM")) == 0)
            fputs(line, stdout);
    if (status)
        fclose(status);
}

static void end_by_signal(long number)
{
    raise((int)number);
}

static void end_by_exit(long status)
{
    exit((int)status);
}

static void end_at_once(long status)
{
    _exit((int)status);
}

static void end_by_exec(long really)
{
    execl(really ? "/bin/true" : "/no/such/program", "true", NULL);
}

static void end_main_thread(long unused)
{
    (void)unused;
    pthread_exit(NULL);
}

static void abort_during_exit(long unused)
{
    (void)unused;
    atexit(abort);
}

static const struct {
    const char *name;
    void (*run)(long);
} steps[] = {
    {"calls", calls},
    {"paced", paced},
    {"counted", counted},
    {"fail", fail},
    {"launch", launch},
    {"fail_everywhere", fail_everywhere},
    {"stacks", stacks},
    {"poll", poll_stream},
    {"nested", nested},
    {"short_threads", short_threads},
    {"busy_threads", busy_threads},
    {"await", await},
    {"memory", print_peak_memory},
    {"signal", end_by_signal},
    {"exit", end_by_exit},
    {"_exit", end_at_once},
    {"exec", end_by_exec},
    {"pthread_exit", end_main_thread},
    {"abort_during_exit", abort_during_exit},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *number = argv[i];
        const char *name = strsep(&number, "=");
        size_t step = 0;
        while (strcmp(steps[step].name, name) != 0)
            if (++step == sizeof steps / sizeof *steps)
                abort();
        steps[step].run(number ? strtol(number, NULL, 10) : 1);
    }
    puts("done");
    return 0;
}
