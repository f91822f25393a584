/* Errors that were passed over, and came back. */
#include "decoder/diagnose/failure_rule.h"

static bool explain_stale(struct inquiry *inquiry)
{
    const struct incident *incident = inquiry->incident;
    if (incident->link != LINK_STALE_ERROR)
        return false;
    /* A launch is checked by reading the last error, however much later: its own rule says why. */
    if (!incident->absorbed && !incident->harmless &&
        (call_action(incident->call) == API_ACTION_LAUNCH ||
         call_gave(incident->call, GPU_OUT_OF_MEMORY)) &&
        !incident->retried)
        return false;
    say_why(inquiry, CONFIDENCE_LIKELY,
            "%s ignored this error and did not clear it. The thread's next check of the last error "
            "found "
            "it, and blamed work that had succeeded.",
            incident->in_nccl ? "NCCL" : "Its caller");
    int64_t version = facts_nccl_version(inquiry->process);
    if (incident->in_nccl && version && version < VERSION(2, 28, 7) &&
        text_same(call_name(incident->call), "cudaFuncGetAttributes")) {
        needs_say_fact(inquiry, "NCCL", FACT_NCCL_VERSION);
        say_fix(inquiry, WHO_IMAGE, NULL, "Use NCCL 2.28.7 or later, which clears it");
    }
    say_fix(inquiry, NULL, NULL, "Call %s once after %s, and drop the result",
            call_name(incident->echo->call),
            incident->chain.count ? incident->chain.items[0] : "that call");
    return true;
}

static void amend_ignored(struct inquiry *inquiry)
{
    for (size_t i = 0; inquiry->finding->call && i < inquiry->analysis->processes.count; i++) {
        const struct incident *fatal = inquiry->analysis->processes.items[i].fatal;
        if (!fatal || fatal->call != inquiry->finding->call)
            continue;
        if (fatal->link == LINK_CRASH)
            say_evidence(inquiry,
                         "the process ignored the error, and ended abruptly a few calls later");
        else if (fatal->link == LINK_MISSING_RESULT)
            say_evidence(
                inquiry,
                "the error was ignored, and %s then lacked what this call should have made",
                call_name(fatal->echo->call));
        else
            return;
        say_fix(inquiry, NULL, NULL, "Check the result of this %s", call_name(fatal->call));
    }
}

static const struct rule rules[] = {
    {
        .id = "stale-last-error",
        .title = "An ignored error is blamed on a later kernel",
        .description = "The runtime keeps a thread's last error until someone reads it. A library "
                       "that ignores one, as NCCL 2.27.7 to 2.28.3 do with kernels for other GPUs, "
                       "leaves it for the next launch's check.",
        .apis = RULE_GPU,
        .explain = explain_stale,
    },
    {
        .id = "error-ignored",
        .title = "An unchecked error leads to a crash or to another error",
        .description = "A failed allocation went unheeded, and the process then crashed or passed "
                       "on the null pointer. This adds to the finding for that first failure.",
        .amend = amend_ignored,
    },
};
RULE_FAMILY(echo, "Errors that come back", rules);
