/* Reading the words of a script. */
#include "tests/jobs/nccl/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool step_is(step_t step, const char *name)
{
    return strcspn(step, ",") == strlen(name) && !strncmp(step, name, strlen(name));
}

static const char *value_of(step_t step, const char *key)
{
    char pattern[32];
    int length = snprintf(pattern, sizeof pattern, ",%s=", key);
    const char *found = strstr(step, pattern);
    return found ? found + length : NULL;
}

bool step_says(step_t step, const char *key, const char *value)
{
    const char *found = value_of(step, key);
    return found && step_is(found, value);
}

long step_number(step_t step, const char *key, long fallback)
{
    const char *found = value_of(step, key);
    return found ? strtol(found, NULL, 10) : fallback;
}

/* A list looks like 0+2+3. */
static bool listed(const char *list, int rank)
{
    for (char *end;; list = end) {
        if (strtol(list, &end, 10) == rank)
            return true;
        if (*end != '+' || end == list)
            return false;
    }
}

bool step_includes(step_t step, int rank)
{
    const char *only = value_of(step, "only");
    const char *skip = value_of(step, "skip");
    return (!only || listed(only, rank)) && !(skip && listed(skip, rank));
}
