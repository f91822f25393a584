/* Exit statuses, and the lines on stderr. Thread-safe. */
#pragma once

enum exit_status {
    EXIT_HEALTHY = 0,
    EXIT_TROUBLE = 1, /* the job failed, hung, or ended without explanation */
    EXIT_USAGE = 2,   /* bad usage, or nothing readable */
};

/* Prints "tracedump: MESSAGE" as one line, escaped, so untrusted text may be passed. */
void error_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, pointing to the help of `command` (NULL: the program's). Returns EXIT_USAGE. */
int error_usage(const char *command, const char *format, ...) __attribute__((format(printf, 2, 3)));
