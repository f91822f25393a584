/*
 * Matches a line against a pattern, without backtracking, so in time linear in the line. In a
 * pattern, %d takes a decimal number, %x a hexadecimal one, and %s the text up to the pattern's
 * next literal piece, or to the end. A space takes any run of spaces.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MATCH_CAPTURES = 6
};

struct span {
    const char *start;
    int length;
};
#define SPAN(span) (span).length, (span).start /* for "%.*s" */

struct match {
    int64_t number[MATCH_CAPTURES];
    struct span text[MATCH_CAPTURES];
    const char *start, *end;
};

bool match_start(const char *text, const char *pattern, struct match *match);

/* The first match anywhere. The pattern must start with a literal. */
bool match_find(const char *text, const char *pattern, struct match *match);

/* Whether the text holds one of the phrases, which end with NULL. */
bool match_any(const char *text, const char *const *phrases);

static inline bool match_is_word_character(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_';
}

struct span match_word(const char *text); /* its leading letters, digits and underscores */
struct span match_trim(struct span span);
