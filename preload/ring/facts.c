#include "preload/ring/facts.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "include/facts.h"
#include "preload/base/clock.h"
#include "preload/base/hash.h"
#include "preload/base/table.h"
#include "preload/ring/kept.h"

static PER_TRACE pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PER_TRACE struct table value_hashes;

static bool store(const char *key, size_t key_length, const char *value, size_t value_length)
{
    struct trace_fact *fact =
        kept_begin(TRACE_FACT, sizeof *fact + key_length + value_length + 2, KEPT_ORDINARY);
    if (!fact)
        return false;
    fact->time = clock_ticks();
    memcpy(fact->text, key, key_length);
    memcpy(fact->text + key_length + 1, value, value_length);
    kept_end();
    return true;
}

void fact_set(const char *key, const char *value)
{
    size_t key_length = strnlen(key, FACT_KEY_MAX);
    size_t value_length = strnlen(value, FACT_VALUE_MAX);
    uint64_t key_hash = hash_bytes(key, key_length);
    uint64_t value_hash = hash_bytes(value, value_length) | 1;
    pthread_mutex_lock(&lock);
    if (table_get(&value_hashes, key_hash, 0) != value_hash &&
        store(key, key_length, value, value_length))
        table_put(&value_hashes, key_hash, 0, value_hash);
    pthread_mutex_unlock(&lock);
}

void fact_printf(const char *key, const char *format, ...)
{
    char value[FACT_VALUE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    fact_set(key, value);
}
