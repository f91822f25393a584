/* A command's options: one table gives the parser, the help and the errors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ARGUMENTS_OPTIONS_MAX = 32,
    ARGUMENTS_REPEATS_MAX = 64,
};

struct command_option {
    const char *name;  /* without the dashes */
    const char *value; /* its placeholder in the help, such as "N"; NULL for a flag */
    const char *help;
    char letter; /* the short form, or 0 */
};

struct command_usage {
    const char *name;
    const char *operands;                 /* "[PATH...]"; NULL if it takes none */
    const char *description;              /* lines of at most 80 columns */
    const struct command_option *options; /* ends with {0} */
    bool options_first;                   /* whatever follows the first operand is an operand */
    const char *repeatable;               /* the option whose values all count, or NULL */
};

/* Everything points into argv. */
struct arguments {
    const struct command_usage *usage;
    const char *values[ARGUMENTS_OPTIONS_MAX];
    const char *repeated[ARGUMENTS_REPEATS_MAX];
    size_t repeated_count;
    char **operands; /* ends with NULL */
    size_t operand_count;
    int status; /* what to exit with, if parsing returned false */
};

/* False after printing the help or a line on bad usage: then return arguments->status. */
bool arguments_parse(const struct command_usage *usage, int argc, char **argv,
                     struct arguments *arguments);

/* The option's last value ("" for a flag), or NULL if it was not given. */
const char *arguments_get(const struct arguments *arguments, const char *name);

/* Leaves `number` alone if the option was not given. False, after a line on bad usage, if its
 * value is not a whole number. */
bool arguments_number(const struct arguments *arguments, const char *name, uint64_t *number);

void arguments_print_options(const struct command_usage *usage);
