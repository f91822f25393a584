#include "decoder/read/log/match.h"

#include <ctype.h>
#include <string.h>

enum {
    DIGITS_MAX = 15
}; /* so that no number overflows */

static const char *take_number(const char *text, int base, int64_t *number)
{
    bool negative = base == 10 && *text == '-';
    const char *digits = text + negative;
    int64_t value = 0;
    for (text = digits; base == 10 ? *text >= '0' && *text <= '9' : isxdigit((unsigned char)*text);
         text++) {
        if (text - digits == DIGITS_MAX)
            return NULL;
        value = value * base + (*text <= '9' ? *text - '0' : (*text | ('a' - 'A')) - 'a' + 10);
    }
    *number = negative ? -value : value;
    return text > digits ? text : NULL;
}

/* Takes the literal piece that starts `pattern`. */
static const char *take_literal(const char *text, const char *pattern)
{
    for (; *pattern && *pattern != '%'; pattern++) {
        if (*text++ != *pattern)
            return NULL;
        while (*pattern == ' ' && *text == ' ')
            text++;
    }
    return text;
}

static const char *find_literal(const char *text, const char *pattern)
{
    while ((text = strchr(text, *pattern)) && !take_literal(text, pattern))
        text += *text == ' ' ? strspn(text, " ") : 1;
    return text;
}

bool match_start(const char *text, const char *pattern, struct match *match)
{
    size_t numbers = 0;
    size_t texts = 0;
    match->start = text;
    while (text && *pattern) {
        if (*pattern != '%') {
            text = take_literal(text, pattern);
            pattern = text ? strchrnul(pattern, '%') : pattern;
            continue;
        }
        char conversion = pattern[1];
        pattern += 2;
        if (conversion != 's') {
            text = take_number(text, conversion == 'x' ? 16 : 10, &match->number[numbers++]);
            continue;
        }
        const char *end = *pattern ? find_literal(text, pattern) : text + strlen(text);
        if (end)
            match->text[texts++] = (struct span){text, (int)(end - text)};
        text = end;
    }
    match->end = text;
    return text != NULL;
}

bool match_find(const char *text, const char *pattern, struct match *match)
{
    enum {
        ATTEMPTS_MAX = 8
    };
    for (int attempt = 0; attempt < ATTEMPTS_MAX && (text = find_literal(text, pattern)); attempt++)
        if (match_start(text++, pattern, match))
            return true;
    return false;
}

bool match_any(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strstr(text, *phrases))
            return true;
    return false;
}

struct span match_word(const char *text)
{
    struct span word = {text, 0};
    while (match_is_word_character(text[word.length]))
        word.length++;
    return word;
}

struct span match_trim(struct span span)
{
    while (span.length > 0 && span.start[0] == ' ') {
        span.start++;
        span.length--;
    }
    while (span.length > 0 && span.start[span.length - 1] == ' ')
        span.length--;
    return span;
}
