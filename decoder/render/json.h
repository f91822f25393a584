/* JSON written straight into a text: a stream of calls is too much to build as trees. Each of these
 * adds a member, after a comma unless it is the first of its object. Keys must need no escaping. */
#pragma once

#include "decoder/base/escape.h"

static inline void json_add_key(struct text *text, const char *key)
{
    if (text->length && text->data[text->length - 1] != '{')
        text_add_char(text, ',');
    text_add_char(text, '"');
    text_add(text, key);
    text_add(text, "\":");
}

/* NULL gives null. */
static inline void json_add_text(struct text *text, const char *key, const char *value)
{
    json_add_key(text, key);
    if (value)
        escape_add_json(text, value);
    else
        text_add(text, "null");
}

static inline void json_add_number(struct text *text, const char *key, int64_t value)
{
    json_add_key(text, key);
    text_add_signed(text, value);
}

static inline void json_add_number_if(struct text *text, const char *key, bool known, int64_t value)
{
    if (known)
        json_add_number(text, key, value);
    else
        json_add_text(text, key, NULL);
}

static inline void json_add_bool(struct text *text, const char *key, bool value)
{
    json_add_key(text, key);
    text_add(text, value ? "true" : "false");
}
