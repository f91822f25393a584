#include "decoder/commands/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "decoder/base/error.h"
#include "decoder/base/text.h"

enum {
    HELP_COLUMN = 24
};

static void print_option(const struct command_option *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->value)
        width += printf(" %s", option->value);
    printf("%*s  %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", option->help);
}

void arguments_print_options(const struct command_usage *usage)
{
    for (const struct command_option *option = usage->options; option && option->name; option++)
        print_option(option);
    print_option(&(struct command_option){"help", NULL, "show this help", 'h'});
}

static void print_help(const struct command_usage *usage)
{
    printf("Usage: tracedump %s [OPTION...]%s%s\n\n%s\n\nOptions:\n", usage->name,
           usage->operands ? " " : "", usage->operands ? usage->operands : "", usage->description);
    arguments_print_options(usage);
}

/* Abbreviations are not accepted: a later option could make one ambiguous. */
static const struct command_option *find_option(const struct command_usage *usage, const char *word,
                                                const char **attached)
{
    for (const struct command_option *option = usage->options; option && option->name; option++) {
        if (word[1] == option->letter) {
            *attached = word[2] ? word + 2 : NULL;
            return option;
        }
        if (word[1] != '-' || !text_starts_with(word + 2, option->name))
            continue;
        const char *rest = word + 2 + strlen(option->name);
        if (*rest == '\0' || *rest == '=') {
            *attached = *rest ? rest + 1 : NULL;
            return option;
        }
    }
    return NULL;
}

/* Takes the option at argv[*index], and its value. */
static bool take_option(struct arguments *arguments, int argc, char **argv, int *index)
{
    const struct command_usage *usage = arguments->usage;
    const char *word = argv[*index];
    if (text_same(word, "--help") || text_same(word, "-h")) {
        print_help(usage);
        arguments->status = EXIT_HEALTHY;
        return false;
    }
    const char *value;
    const struct command_option *option = find_option(usage, word, &value);
    if (!option) {
        error_usage(usage->name, "unknown option '%s'", word);
        return false;
    }
    if (!option->value && value) {
        error_usage(usage->name, "--%s takes no value", option->name);
        return false;
    }
    if (option->value && !value) {
        if (++*index == argc) {
            error_usage(usage->name, "--%s needs a value: %s", option->name, option->value);
            return false;
        }
        value = argv[*index];
    }
    if (text_same(option->name, usage->repeatable)) {
        if (arguments->repeated_count == ARGUMENTS_REPEATS_MAX) {
            error_usage(usage->name, "--%s may be given %d times at most", option->name,
                        ARGUMENTS_REPEATS_MAX);
            return false;
        }
        arguments->repeated[arguments->repeated_count++] = value;
    }
    arguments->values[option - usage->options] = value ? value : "";
    return true;
}

bool arguments_parse(const struct command_usage *usage, int argc, char **argv,
                     struct arguments *arguments)
{
    *arguments = (struct arguments){.usage = usage, .operands = argv + 1, .status = EXIT_USAGE};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        if (options_ended || argv[i][0] != '-' || argv[i][1] == '\0') {
            if (!usage->operands) {
                error_usage(usage->name, "unexpected argument '%s'", argv[i]);
                return false;
            }
            arguments->operands[arguments->operand_count++] = argv[i];
            options_ended |= usage->options_first;
        } else if (text_same(argv[i], "--")) {
            options_ended = true;
        } else if (!take_option(arguments, argc, argv, &i)) {
            return false;
        }
    }
    arguments->operands[arguments->operand_count] = NULL;
    return true;
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
    const struct command_option *options = arguments->usage->options;
    for (size_t i = 0; options && options[i].name; i++)
        if (text_same(options[i].name, name))
            return arguments->values[i];
    return NULL;
}

bool arguments_number(const struct arguments *arguments, const char *name, uint64_t *number)
{
    const char *value = arguments_get(arguments, name);
    if (!value)
        return true;
    char *end;
    errno = 0;
    *number = strtoull(value, &end, 10);
    if (isdigit((unsigned char)*value) && !*end && !errno)
        return true;
    error_usage(arguments->usage->name, "--%s needs a whole number, not '%s'", name, value);
    return false;
}
