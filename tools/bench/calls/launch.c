/*
 * Launches kernels with varying arguments from 48 frames deep, on a driver that does nothing, and
 * prints the nanoseconds that one launch took. Usage: launch CALLS THREADS
 */
#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/jobs/shim/driver.h"

enum {
    FRAMES = 48,
    MAX_THREADS = 8,
    KERNELS = 16,
    WARM_UP_SHARE = 10
};

static long calls;
static pthread_barrier_t start;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static double launch_all(void)
{
    static char kernels[KERNELS];
    void *arguments[4] = {0};
    uint64_t random = 1;
    double began = 0;
    for (long i = -calls / WARM_UP_SHARE; i < calls; i++) {
        if (i == 0) {
            pthread_barrier_wait(&start);
            began = seconds();
        }
        random = random * 6364136223846793005u + 1442695040888963407u;
        unsigned bits = (unsigned)(random >> 40);
        if (cuLaunchKernel(&kernels[bits % KERNELS], 1 + (bits >> 4) % 1024, 1, 1,
                           32u << (bits >> 14) % 4, 1, 1, 1024 * ((bits >> 16) % 4),
                           (void *)(uintptr_t)(0x5000000 + 64 * ((bits >> 18) % 2)), arguments,
                           NULL) != 0)
            abort();
    }
    return (seconds() - began) * 1e9 / (double)calls;
}

__attribute__((noinline)) static double descend(void)
{
    void *frames[FRAMES];
    volatile double result = backtrace(frames, FRAMES) + 1 < FRAMES ? descend() : launch_all();
    return result;
}

static void *run(void *result)
{
    *(double *)result = descend();
    return NULL;
}

int main(int argc, char **argv)
{
    long threads = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        return 2;
    calls = strtol(argv[1], NULL, 10);
    pthread_t ids[MAX_THREADS];
    double results[MAX_THREADS];
    pthread_barrier_init(&start, NULL, (unsigned)threads);
    for (long i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, run, &results[i]);
    double sum = 0;
    for (long i = 0; i < threads; i++) {
        pthread_join(ids[i], NULL);
        sum += results[i];
    }
    printf("%.2f\n", sum / (double)threads);
    return 0;
}
