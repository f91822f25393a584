#include "decoder/base/text.h"

#include <stdio.h>
#include <stdlib.h>

#include "decoder/base/memory.h"

enum {
    FIRST_CAPACITY = 64,
    DIGITS_MAX = 20, /* of a 64-bit number */
};

void text_reserve(struct text *text, size_t extra)
{
    if (text->data && text->capacity - text->length > extra)
        return;
    text->capacity = 2 * text->length + extra + FIRST_CAPACITY;
    text->data = memory_resize(text->data, text->capacity, 1);
    text->data[text->length] = '\0';
}

void text_add_vformat(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    text_reserve(text, 0);
    size_t room = text->capacity - text->length;
    int size = vsnprintf(text->data + text->length, room, format, arguments);
    if (size >= 0 && (size_t)size >= room) {
        text_reserve(text, (size_t)size);
        vsnprintf(text->data + text->length, (size_t)size + 1, format, again);
    }
    va_end(again);
    text->length += size > 0 ? (size_t)size : 0;
    text->data[text->length] = '\0';
}

void text_add_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_vformat(text, format, arguments);
    va_end(arguments);
}

void text_add_spaces(struct text *text, size_t count)
{
    while (count--)
        text_add_char(text, ' ');
}

void text_separate(struct text *text, const char *separator)
{
    if (text->length)
        text_add(text, separator);
}

void text_add_padded(struct text *text, uint64_t number, size_t digits)
{
    char buffer[DIGITS_MAX];
    size_t start = sizeof buffer;
    do {
        buffer[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (start > 0 && (number || sizeof buffer - start < digits));
    text_add_bytes(text, buffer + start, sizeof buffer - start);
}

void text_add_unsigned(struct text *text, uint64_t number)
{
    text_add_padded(text, number, 1);
}

void text_add_signed(struct text *text, int64_t number)
{
    if (number < 0)
        text_add_char(text, '-');
    text_add_unsigned(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void text_add_hex(struct text *text, uint64_t number)
{
    char buffer[DIGITS_MAX];
    size_t start = sizeof buffer;
    do {
        buffer[--start] = "0123456789abcdef"[number % 16];
        number /= 16;
    } while (number);
    buffer[--start] = 'x';
    buffer[--start] = '0';
    text_add_bytes(text, buffer + start, sizeof buffer - start);
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

char *text_take(struct text *text)
{
    text_reserve(text, 0);
    char *string = text->data;
    *text = (struct text){0};
    return string;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

bool text_starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

bool text_ends_with(const char *string, const char *end)
{
    size_t length = strlen(string);
    size_t end_length = strlen(end);
    return length >= end_length && strcmp(string + length - end_length, end) == 0;
}

bool text_same(const char *one, const char *other)
{
    return one == other || (one && other && strcmp(one, other) == 0);
}

const char *text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
