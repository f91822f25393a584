#include "preload/facts/command.h"

#include <string.h>

#include "preload/facts/redact.h"

enum {
    ARGUMENT_SIZE = 1024
};

static const char ellipsis[] = " ...";
static const char plain[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

static bool announces_secret(const char *argument)
{
    return argument[0] == '-' && !strpbrk(argument, "= ") &&
           redact_is_secret_name(argument, strlen(argument));
}

/* Returns the new end, or NULL if the argument does not fit before `limit`. */
static char *put_quoted(char *at, const char *limit, const char *argument)
{
    static const char escaped_quote[] = "'\\''";
    bool quoted = !*argument || argument[strspn(argument, plain)];
    if (quoted)
        *at++ = '\'';
    for (; *argument && at + sizeof escaped_quote < limit; argument++) {
        if (*argument == '\'')
            at = stpcpy(at, escaped_quote);
        else
            *at++ = *argument;
    }
    if (quoted)
        *at++ = '\'';
    return *argument ? NULL : at;
}

void command_format(const char *arguments, size_t length, char *out, size_t size)
{
    const char *end = arguments + length;
    const char *limit = out + size - sizeof ellipsis;
    char *at = out;
    bool secret = false;
    while (arguments < end && memchr(arguments, '\0', end - arguments) &&
           at + sizeof " ''" < limit) {
        char clean[ARGUMENT_SIZE];
        secret = secret && strncmp(arguments, "--", 2) != 0;
        redact_text(secret ? REDACTED : arguments, clean, sizeof clean);
        if (strlen(clean) == sizeof clean - 1)
            memcpy(clean + sizeof clean - sizeof ellipsis, ellipsis, sizeof ellipsis);
        *at = ' ';
        char *next = put_quoted(at + (at > out), limit, clean);
        if (!next)
            break;
        at = next;
        secret = announces_secret(arguments);
        arguments += strlen(arguments) + 1;
    }
    stpcpy(at, arguments < end ? ellipsis : "");
}
