/* What every driver call passes through, and the calls that work before cuInit. */
#include "tests/sim/driver/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LOG_LINES 100
#define LOG_LINE_SIZE 256
#define FIRST_DRIVER_WITH_LOGS 12090

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool locked;
static atomic_bool initialized, forked;
static char log_lines[LOG_LINES][LOG_LINE_SIZE];
static atomic_uint log_count;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
    locked = true;
}

void driver_unlock(void)
{
    locked = false;
    pthread_mutex_unlock(&lock);
}

void *driver_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        sim_die("out of memory");
    return memory;
}

CUresult driver_enter(const char *function, enum needs needs)
{
    CUresult code = sim_enter(function);
    if (code || needs == NOTHING)
        return code;
    if (!initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (needs >= LOCK)
        driver_lock();
    if (needs >= CONTEXT)
        code = context_current() ? context_current()->sticky : CUDA_ERROR_INVALID_CONTEXT;
    if (!code && needs == NO_CAPTURE)
        code = capture_check_unsafe_call();
    return code;
}

static void log_failure(CUresult code)
{
    const struct sim_error *error = sim_find_error(sim_errors, code);
    const char *reason = sim_text("SIM_REASON", NULL);
    time_t now = time(NULL);
    struct tm parts;
    char prefix[48];
    size_t length = strftime(prefix, sizeof prefix, "[%T.000]", gmtime_r(&now, &parts));
    snprintf(prefix + length, sizeof prefix - length, "[%lu][CUDA][E]", pthread_self());
    if (reason)
        snprintf(log_lines[log_count++ % LOG_LINES], LOG_LINE_SIZE, "%s %s\n", prefix, reason);
    snprintf(log_lines[log_count++ % LOG_LINES], LOG_LINE_SIZE, "%s Returning %d (%s) from %s\n",
             prefix, code, error ? error->name : "?", sim_current_function());
}

CUresult driver_leave(CUresult code)
{
    if (locked)
        driver_unlock();
    if (code && code != CUDA_ERROR_NOT_READY)
        log_failure(code);
    return sim_leave(code);
}

static void after_fork(void)
{
    initialized = false;
    forked = true;
}

static CUresult initialize(unsigned flags)
{
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    if (initialized)
        return CUDA_SUCCESS;
    CUresult code = devices_init();
    if (!code) {
        pthread_atfork(NULL, NULL, after_fork);
        initialized = true;
    }
    return code;
}

CUresult cuInit(unsigned flags)
{
    return CALL(NOTHING, initialize(flags));
}

CUresult cuDriverGetVersion(int *version)
{
    return CALL(NOTHING, GIVE(version, sim_machine()->driver_version));
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
    const struct sim_error *error = sim_find_error(sim_errors, code);
    *name = NULL;
    return CALL(NOTHING, error ? GIVE(name, error->name) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    const struct sim_error *error = sim_find_error(sim_errors, code);
    *text = NULL;
    return CALL(NOTHING, error ? GIVE(text, error->text) : CUDA_ERROR_INVALID_VALUE);
}

/* Where the buffer is too small, the oldest lines are left out. */
static CUresult dump_log(CUlogIterator *iterator, char *buffer, size_t *size)
{
    if (sim_machine()->driver_version < FIRST_DRIVER_WITH_LOGS)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!buffer || !size || !*size)
        return CUDA_ERROR_INVALID_VALUE;
    unsigned end = log_count;
    unsigned line = end;
    size_t needed = 1;
    while (line > (iterator ? *iterator : 0) && end - line < LOG_LINES) {
        needed += strlen(log_lines[(line - 1) % LOG_LINES]);
        if (needed > *size)
            break;
        line--;
    }
    size_t used = 0;
    buffer[0] = '\0';
    for (; line < end && used < *size; line++)
        used += (size_t)snprintf(buffer + used, *size - used, "%s", log_lines[line % LOG_LINES]);
    *size = strlen(buffer);
    if (iterator)
        *iterator = end;
    return CUDA_SUCCESS;
}

CUresult cuLogsDumpToMemory(CUlogIterator *iterator, char *buffer, size_t *size, unsigned flags)
{
    return CALL(NOTHING, dump_log(iterator, buffer, size));
}

CUresult cuLogsCurrent(CUlogIterator *iterator, unsigned flags)
{
    return CALL(NOTHING, GIVE(iterator, log_count));
}
