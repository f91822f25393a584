#include "decoder/doctor/children.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "include/probe.h"

enum {
    MS_PER_S = 1000,
    NS_PER_MS = 1000000,
    REPORT_SIZE_MAX = 1 << 20,
    READ_SIZE = 4096,
    REAP_LIMIT_MS = 5000, /* the driver takes a while to release a GPU */
    REAP_PAUSE_MS = 2,
};

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * MS_PER_S + now.tv_nsec / NS_PER_MS;
}

/* What the libraries print goes to stderr, so that stdout holds only the report. */
static int spawn(struct child *child, int report_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, report_fd, PROBE_REPORT_FD);
    if (fcntl(STDERR_FILENO, F_GETFD) == 0)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawn(&child->pid, child->arguments[0], &actions, NULL,
                            (char *const *)child->arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void start(struct child *child)
{
    child->fd = -1;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        child->start_error = errno;
        return;
    }
    child->start_error = spawn(child, ends[1]);
    close(ends[1]);
    if (child->start_error)
        close(ends[0]);
    else
        child->fd = ends[0];
}

static void read_report(struct child *child)
{
    char block[READ_SIZE];
    ssize_t length = read(child->fd, block, sizeof block);
    if (length > 0 && child->report.length < REPORT_SIZE_MAX) {
        text_add_bytes(&child->report, block, (size_t)length);
    } else if (length >= 0 || errno != EINTR) {
        close(child->fd);
        child->fd = -1;
    }
}

static void read_reports(struct child *children, size_t count, int64_t deadline_ms)
{
    for (int64_t left_ms; (left_ms = deadline_ms - now_ms()) > 0;) {
        struct pollfd waits[PROBE_GPUS_MAX];
        bool any_open = false;
        for (size_t i = 0; i < count; i++) {
            waits[i] = (struct pollfd){.fd = children[i].fd, .events = POLLIN};
            any_open = any_open || children[i].fd >= 0;
        }
        if (!any_open)
            return;
        if (poll(waits, count, (int)left_ms) <= 0)
            continue;
        for (size_t i = 0; i < count; i++)
            if (waits[i].revents)
                read_report(&children[i]);
    }
}

void children_run(struct child *children, size_t count, unsigned limit_s)
{
    for (size_t i = 0; i < count; i++)
        start(&children[i]);
    read_reports(children, count, now_ms() + (int64_t)limit_s * MS_PER_S);
    for (size_t i = 0; i < count; i++) {
        children[i].timed_out = children[i].fd >= 0;
        if (children[i].timed_out) {
            kill(children[i].pid, SIGKILL);
            close(children[i].fd);
        }
    }
    int64_t deadline_ms = now_ms() + REAP_LIMIT_MS;
    for (size_t i = 0; i < count; i++)
        while (!children[i].start_error &&
               waitpid(children[i].pid, &children[i].wait_status, WNOHANG) == 0 &&
               now_ms() < deadline_ms)
            poll(NULL, 0, REAP_PAUSE_MS);
}
