#include "decoder/commands/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "decoder/base/arena.h"

/* What this process was started with, which the command must be started with too. */
struct inherited {
    sigset_t mask;
    struct sigaction on_child;
};

static void restore(const struct inherited *inherited)
{
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

/* A failed exec sends its errno down a pipe that a successful one closes. */
static pid_t start(char *const *command, const struct inherited *inherited)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        restore(inherited);
        execvp(command[0], command);
        int reason = errno;
        _exit(write(ends[1], &reason, sizeof reason) < 0);
    }
    int reason = errno;
    close(ends[1]);
    if (pid > 0 && read(ends[0], &reason, sizeof reason) == sizeof reason) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(ends[0]);
    errno = reason;
    return pid;
}

static void wait_and_forward(struct child *child, const sigset_t *watched)
{
    for (;;) {
        /* As a container's first process, this one inherits orphans, and reaps them too. */
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == child->pid) {
                child->wait_status = status;
                return;
            }
        }
        siginfo_t information;
        int number = sigwaitinfo(watched, &information);
        if (number < 0 || number == SIGCHLD || information.si_pid == child->pid)
            continue;
        /* The terminal's keys signal the whole group, the command included. */
        if (information.si_code != SI_KERNEL || (number != SIGINT && number != SIGQUIT))
            kill(child->pid, number);
    }
}

bool child_run(char *const *command, struct child *child)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&watched, signals[i]);
    struct inherited inherited;
    sigprocmask(SIG_BLOCK, &watched, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);

    child->pid = start(command, &inherited);
    int reason = errno;
    if (child->pid > 0)
        wait_and_forward(child, &watched);

    /* A signal that was meant for the command and came late must not cost the verdict. */
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0)
        continue;
    restore(&inherited);
    errno = reason;
    return child->pid > 0;
}
