#include "decoder/analyse/facts.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    VERSION_PARTS = 3,
    VERSION_PART_LIMIT = 1000,
};

int64_t facts_number(const char *value)
{
    if (!value)
        return FACTS_UNKNOWN;
    char *end;
    int64_t number = strtoll(value, &end, 10);
    return end == value || *end ? FACTS_UNKNOWN : number;
}

int64_t facts_version(const char *value)
{
    int64_t version = 0;
    for (int i = 0; i < VERSION_PARTS; i++) {
        unsigned long part = 0;
        if (value && isdigit((unsigned char)*value)) {
            char *end;
            part = strtoul(value, &end, 10);
            value = *end == '.' ? end + 1 : NULL;
        }
        version = version * VERSION_PART_LIMIT + (int64_t)(part % VERSION_PART_LIMIT);
    }
    return version;
}

int64_t facts_nccl_version(const struct process *process)
{
    return facts_version(process_fact(process, FACT_NCCL_VERSION));
}

const char *facts_setting(const struct process *process, const char *name)
{
    const char *value = process_fact(process, FACT_ENV_PREFIX "%s", name);
    return value ? value : process_fact(process, FACT_NCCL_CONF_PREFIX "%s", name);
}

const char *facts_node(const struct process *process)
{
    const char *node = process_fact(process, FACT_NODE);
    return node ? node : process_fact(process, FACT_HOST);
}
