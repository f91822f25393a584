/* A growing string. Start from {0}; end with text_free or text_take. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    char *data; /* terminated, or NULL while nothing has been added */
    size_t length, capacity;
};

/* Makes room for `extra` more bytes and the terminator. */
void text_reserve(struct text *text, size_t extra);

static inline void text_add_bytes(struct text *text, const char *bytes, size_t size)
{
    if (!text->data || text->capacity - text->length <= size)
        text_reserve(text, size);
    memcpy(text->data + text->length, bytes, size);
    text->length += size;
    text->data[text->length] = '\0';
}

static inline void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static inline void text_add_char(struct text *text, char character)
{
    text_add_bytes(text, &character, 1);
}

/* Never NULL. Valid until the text changes. */
static inline const char *text_get(const struct text *text)
{
    return text->data ? text->data : "";
}

void text_add_format(struct text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void text_add_vformat(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void text_add_spaces(struct text *text, size_t count);

/* Adds `separator` unless the text is empty. */
void text_separate(struct text *text, const char *separator);

void text_add_unsigned(struct text *text, uint64_t number);
void text_add_signed(struct text *text, int64_t number);
void text_add_hex(struct text *text, uint64_t number); /* with "0x" */

/* Zero-padded to at least `digits`. */
void text_add_padded(struct text *text, uint64_t number, size_t digits);

/* Shortens the text to `length` bytes, and keeps its memory. */
void text_truncate(struct text *text, size_t length);

/* Hands over the string, for the caller to free, and leaves the text empty. */
char *text_take(struct text *text);
void text_free(struct text *text);

bool text_starts_with(const char *string, const char *start);
bool text_ends_with(const char *string, const char *end);

/* Equal strings, or both NULL. */
bool text_same(const char *one, const char *other);

/* What follows the last slash. */
const char *text_file_name(const char *path);
