/* Finds the next of a few dozen keywords at several gigabytes a second, so that the lines of a log
 * which cannot matter are never split or parsed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    KEYWORD_LEAD = 4,     /* the search tests this many bytes, so no keyword may be shorter */
    KEYWORD_PADDING = 64, /* readable bytes that must follow the text */
    KEYWORD_GROUPS = 8,
    KEYWORDS_PER_GROUP = 8,
};

struct keywords {
    /* For each byte of the lead, the groups that allow each value of its low and high half. */
    uint8_t low[KEYWORD_LEAD][16], high[KEYWORD_LEAD][16];
    const char *const (*groups)[KEYWORDS_PER_GROUP];
};

/* `groups` must outlive `keywords`. Words that start alike should share a group: any mix of the
 * halves of a group's bytes is a false alarm, which costs a comparison. */
void keywords_prepare(struct keywords *keywords,
                      const char *const groups[KEYWORD_GROUPS][KEYWORDS_PER_GROUP]);

/* Where the first keyword starts, or `end`. */
const char *keywords_find(const struct keywords *keywords, const char *text, const char *end);
