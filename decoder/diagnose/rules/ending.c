/* Processes that ended badly with no call to explain it. */
#include "decoder/diagnose/say.h"

static const struct rule rules[] = {
    {
        .id = "exit-unexplained",
        .title = "A non-zero exit that no GPU call explains",
        .description = "The process exited with an error, and survived every call that failed.",
    },
};
RULE_FAMILY(ending, "How processes ended", rules);
