/* The shim's lines on stderr. Control characters are replaced, and errno is kept. */
#pragma once

#include <stdbool.h>

#define LOG_LINE_MAX 1000 /* a pod's termination message should stay under 1 KiB */

void log_set_quiet(bool quiet);

/* News of the job, which LIBTRACE_QUIET silences. */
void log_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A notice that also goes to the pod's termination message, if there is one. */
void log_alarm(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Trouble of the shim's own. Each place in the code warns once. */
#define log_warning(...)                                                                           \
    do {                                                                                           \
        static bool warned;                                                                        \
        if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))                                 \
            log_write_warning(__VA_ARGS__);                                                        \
    } while (0)
void log_write_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
