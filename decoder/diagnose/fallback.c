/* With no rule, give the facts and say so. */
#include "decoder/analyse/calls.h"
#include "decoder/analyse/facts.h"
#include "decoder/diagnose/engine.h"
#include "decoder/diagnose/needs.h"

void fallback_explain(struct inquiry *inquiry)
{
    const struct incident *incident = inquiry->incident;
    const char *attribute = needs_of_call(inquiry, incident->call);
    if (!attribute)
        attribute = needs_of_call(inquiry, needs_innermost(inquiry));
    int64_t value = attribute ? needs_say_attribute(inquiry, attribute) : FACTS_UNKNOWN;
    if (value == 0) {
        say_why(inquiry, CONFIDENCE_LIKELY,
                "This call needs a feature that this GPU, or its driver, reports that it lacks.");
        needs_say_gpu(inquiry, "GPU", FACT_GPU_NAME);
        needs_say_fact(inquiry, "driver", FACT_DRIVER_VERSION);
        say_other_gpu(inquiry, NULL, "Run on a GPU that has the feature");
        say_fix(inquiry, NULL, NULL, "Or turn off the option that makes the caller use it");
    } else if (incident->class == CLASS_CAUSE) {
        say_why(inquiry, CONFIDENCE_LIKELY, "%s No rule knows why this call failed%s.",
                incident->reason, value > 0 ? ": the GPU reports the feature that it needs" : "");
        if (call_library(incident->call) == API_NCCL && incident->process->origin == ORIGIN_LOG &&
            !needs_message(inquiry) && !incident->call->site->stack)
            say_fix(inquiry, NULL, NULL,
                    "Run with NCCL_DEBUG=INFO and give that log to tracedump, for NCCL's reason");
    }
}
