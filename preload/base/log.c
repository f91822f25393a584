#include "preload/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/clock.h"

enum {
    TERMINATION_MESSAGE_MAX = 4096,
    STDERR_PATIENCE_MS = 100
};

enum audience {
    TO_STDERR = 1,
    TO_POD = 2
};

/* A job may close stderr and open a file of its own, which then gets that number. Such a file is
 * often open for reading too, or closed on exec; one put there with dup2 to take logs is neither.
 */
static bool had_stderr = true;
static struct stat first_stderr;

__attribute__((constructor)) static void remember_stderr(void)
{
    int error = errno;
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
    errno = error;
}

static bool stderr_is_a_log(void)
{
    struct stat now;
    if (!had_stderr || fstat(STDERR_FILENO, &now) != 0)
        return false;
    if (now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino)
        return true;
    return !(syscall(SYS_fcntl, STDERR_FILENO, F_GETFD) & FD_CLOEXEC) &&
           (syscall(SYS_fcntl, STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY;
}

/* A closed pipe or a file size limit answers with a fatal signal, which is taken back here. */
static void write_without_signals(int fd, const char *line, size_t length)
{
    uint64_t mask = system_block_signals();
    if (syscall(SYS_write, fd, line, length) < 0 && (errno == EPIPE || errno == EFBIG)) {
        uint64_t raised = 1ull << ((errno == EPIPE ? SIGPIPE : SIGXFSZ) - 1);
        syscall(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
    }
    system_restore_signals(mask);
}

static void write_to_stderr(const char *line, size_t length)
{
    /* A pipe that nobody drains must not stop the job. */
    struct pollfd ready = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec patience = {0, STDERR_PATIENCE_MS * NS_PER_MS};
    if (stderr_is_a_log() && syscall(SYS_ppoll, &ready, 1, &patience, NULL, 0) != 0)
        write_without_signals(STDERR_FILENO, line, length);
}

/* All ranks share the file, and the kubelet keeps only its end, so the first lines get the room. */
static void write_to_pod(const char *line, size_t length)
{
    const char *path = secure_getenv("LIBTRACE_TERMINATION_LOG");
    int fd = system_open(path ? path : "/dev/termination-log", O_WRONLY | O_APPEND | O_NONBLOCK, 0);
    if (fd < 0)
        return;
    struct stat file;
    if (fstat(fd, &file) == 0 && file.st_size + length <= TERMINATION_MESSAGE_MAX / 2)
        write_without_signals(fd, line, length);
    system_close(fd);
}

static void say(int audience, const char *prefix, const char *format, va_list arguments)
{
    int error = errno;
    char line[LOG_LINE_MAX];
    size_t start = (size_t)snprintf(line, sizeof line, "libtrace[%d]: %s", system_pid(), prefix);
    errno = error; /* for %m */
    vsnprintf(line + start, sizeof line - start, format, arguments);
    size_t length = strlen(line);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = ' ';
    line[length++] = '\n';
    if (audience & TO_STDERR)
        write_to_stderr(line, length);
    if (audience & TO_POD)
        write_to_pod(line, length);
    errno = error;
}

static bool quiet;

void log_set_quiet(bool wanted)
{
    quiet = wanted;
}

static int unless_quiet(void)
{
    return quiet ? 0 : TO_STDERR;
}

void log_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(unless_quiet(), "", format, arguments);
    va_end(arguments);
}

void log_alarm(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(unless_quiet() | TO_POD, "", format, arguments);
    va_end(arguments);
}

void log_write_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(TO_STDERR, "warning: ", format, arguments);
    va_end(arguments);
}
