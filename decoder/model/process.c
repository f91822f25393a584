#include "decoder/model/process.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static struct fact *find_fact(const struct process *process, const char *key)
{
    for (size_t i = 0; i < process->facts.count; i++)
        if (strcmp(process->facts.items[i].key, key) == 0)
            return &process->facts.items[i];
    return NULL;
}

const char *process_fact(const struct process *process, const char *key_format, ...)
{
    char key[PATH_MAX];
    va_list arguments;
    va_start(arguments, key_format);
    vsnprintf(key, sizeof key, key_format, arguments);
    va_end(arguments);
    const struct fact *fact = find_fact(process, key);
    return fact && fact->value[0] ? fact->value : NULL;
}

void process_set_fact(struct process *process, const char *key, const char *value)
{
    struct fact *fact = find_fact(process, key);
    if (!fact) {
        fact = LIST_ADD(&process->arena, &process->facts);
        fact->key = arena_strdup(&process->arena, key);
    } else if (strcmp(fact->value, value) == 0) {
        return;
    } else if (!fact->first_value) {
        fact->first_value = fact->value;
    }
    fact->value = arena_strdup(&process->arena, value);
}
