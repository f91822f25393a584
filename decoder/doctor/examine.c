#include "decoder/diagnose/rule.h"
#include "decoder/doctor/doctor.h"

void doctor_examine(const struct process *host, struct checkup *checkup)
{
    checkup->host = host;
    for (size_t index = 0; index < rule_family_count; index++) {
        const struct rule_family *family = rule_families[index];
        for (size_t i = 0; i < family->count; i++) {
            struct checkup_line line = {.heading = family->heading};
            enum check_result result =
                rule_check(&family->rules[i], &checkup->arena, host, &line.finding);
            if (result == CHECK_NOT_APPLICABLE)
                continue;
            line.result = result == CHECK_OK        ? CHECKUP_OK
                          : result == CHECK_WARNING ? CHECKUP_WARNING
                                                    : CHECKUP_UNKNOWN;
            checkup->counts[line.result]++;
            *LIST_ADD(&checkup->arena, &checkup->lines) = line;
        }
    }
}
