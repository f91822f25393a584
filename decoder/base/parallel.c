#include "decoder/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "decoder/base/progress.h"

enum {
    MOST_THREADS = 16,
    STACK_SIZE = 8 << 20, /* as the main thread usually has: demangling can take megabytes */
};

struct queue {
    atomic_size_t next;
    size_t count;
    void (*work)(void *, size_t);
    void *context;
};

static void *drain(void *argument)
{
    struct queue *queue = argument;
    for (size_t index = queue->next++; index < queue->count; index = queue->next++) {
        queue->work(queue->context, index);
        progress_step();
    }
    return NULL;
}

static size_t thread_count(size_t pieces)
{
    cpu_set_t allowed;
    size_t count = MOST_THREADS;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < MOST_THREADS)
        count = (size_t)CPU_COUNT(&allowed);
    return count < pieces ? count : pieces;
}

void parallel_for(const char *label, size_t count, void (*work)(void *, size_t), void *context)
{
    struct queue queue = {.count = count, .work = work, .context = context};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    progress_begin(label, count);

    /* This thread works too, so the work gets done even if no other can be started. */
    pthread_t helpers[MOST_THREADS];
    size_t wanted = thread_count(count);
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&helpers[started], &attributes, drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(helpers[--started], NULL);

    progress_end();
    pthread_attr_destroy(&attributes);
}
