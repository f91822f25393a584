#include "decoder/base/progress.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_DRAW_MS = 200,
    REDRAW_MS = 100,
    BAR_WIDTH = 24,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *label;
    size_t done, total;
    long next_draw_ms;
    bool wanted, drawn;
} bar;

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void progress_begin(const char *label, size_t total)
{
    bar.label = label;
    bar.done = 0;
    bar.total = total;
    bar.next_draw_ms = now_ms() + FIRST_DRAW_MS;
    bar.wanted = total > 1 && isatty(STDERR_FILENO);
}

void progress_step(void)
{
    pthread_mutex_lock(&lock);
    bar.done++;
    if (bar.wanted && now_ms() >= bar.next_draw_ms) {
        char cells[BAR_WIDTH + 1] = "";
        for (size_t i = 0; i < BAR_WIDTH; i++)
            cells[i] = i * bar.total < bar.done * BAR_WIDTH ? '#' : '.';
        fprintf(stderr, "\r%s [%s] %zu of %zu", bar.label, cells, bar.done, bar.total);
        bar.drawn = true;
        bar.next_draw_ms = now_ms() + REDRAW_MS;
    }
    pthread_mutex_unlock(&lock);
}

void progress_erase(void)
{
    pthread_mutex_lock(&lock);
    if (bar.drawn)
        fputs("\r\033[K", stderr);
    bar.drawn = false;
    pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
    progress_erase();
    bar.wanted = false;
}
