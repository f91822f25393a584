/* Puts the calls of frames.py in a known order with what other threads do. */
#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void call_once_gil_is_held(cudaStream_t stream);
void hold_for_ever(void);
void call_until_exit(void);
void await_caller(void);

enum {
    POLL_US = 1000,
    CALLS_AFTER_SHUTDOWN = 100
};

static atomic_bool calling, held, shut_down, finished;

static void await(atomic_bool *flag)
{
    while (!*flag)
        usleep(POLL_US);
}

void await_caller(void)
{
    await(&calling);
}

/* Python can never run again, so this ends the process itself. */
void call_once_gil_is_held(cudaStream_t stream)
{
    calling = true;
    await(&held);
    _exit(cudaStreamSynchronize(stream) != cudaSuccess);
}

void hold_for_ever(void)
{
    held = true;
    for (;;)
        pause();
}

static void after_shutdown(void)
{
    shut_down = true;
    await(&finished);
}

/* For a daemon thread, whose state the interpreter frees meanwhile. */
void call_until_exit(void)
{
    atexit(after_shutdown);
    for (int left = CALLS_AFTER_SHUTDOWN; left > 0; left -= shut_down) {
        cudaStreamSynchronize(NULL);
        calling = true;
    }
    finished = true;
    for (;;)
        pause();
}
