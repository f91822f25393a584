/* Facts, stored when they change. include/facts.h has the keys. Thread-safe. */
#pragma once

void fact_set(const char *key, const char *value);
void fact_printf(const char *key, const char *format, ...) __attribute__((format(printf, 2, 3)));
