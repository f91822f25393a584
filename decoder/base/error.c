#include "decoder/base/error.h"

#include <stdio.h>
#include <unistd.h>

#include "decoder/base/escape.h"
#include "decoder/base/progress.h"
#include "decoder/base/text.h"

static void print_line(struct text *message)
{
    struct text line = {0};
    text_add(&line, "tracedump: ");
    escape_add(&line, text_get(message));
    text_add_char(&line, '\n');
    fflush(stdout);
    progress_erase();
    fputs(text_get(&line), stderr);
    text_free(&line);
    text_free(message);
}

void error_print(const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_vformat(&message, format, arguments);
    va_end(arguments);
    print_line(&message);
}

int error_usage(const char *command, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_vformat(&message, format, arguments);
    va_end(arguments);
    text_add_format(&message, " (see 'tracedump %s%s--help')", command ? command : "",
                    command ? " " : "");
    print_line(&message);
    return EXIT_USAGE;
}
