#include "decoder/commands/commands.h"

static const struct command_option options[] = {
    {"json", NULL, "print one JSON object", 0},
    {0},
};

const struct command_usage verdict_usage = {
    .name = "verdict",
    .operands = "[PATH...]",
    .description = "Says how the job ended, which call mattered, why, and what to do.",
    .options = options,
};

int command_verdict(int argc, char **argv)
{
    struct arguments arguments;
    if (!arguments_parse(&verdict_usage, argc, argv, &arguments))
        return arguments.status;
    error_print("this build reads no traces");
    return EXIT_USAGE;
}
