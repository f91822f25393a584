/* Takes out of text whatever looks like a credential. Keeps no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REDACTED "<redacted>"

/* Whether a variable, option or key with this name would hold a credential. */
bool redact_is_secret_name(const char *name, size_t length);

/* Writes the cleaned text, terminated, and cut short if it does not fit. */
void redact_text(const char *text, char *out, size_t size);
