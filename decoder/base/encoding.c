#include "decoder/base/encoding.h"

/* iconv would do this, but it loads its converters, which a static program cannot. */

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
    REPLACEMENT_CHARACTER = 0xfffd,
};

static void add_utf8(struct text *text, uint32_t point)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= FIRST_PAIRED);
    text_add_char(text, (char)(leads[following] | point >> 6 * following));
    while (following-- > 0)
        text_add_char(text, (char)(0x80 | (point >> 6 * following & 0x3f)));
}

static uint32_t unit_at(const struct text *text, size_t offset, bool big_endian)
{
    const unsigned char *bytes = (const unsigned char *)text->data + offset;
    return offset + 2 <= text->length ? bytes[!big_endian] << 8 | bytes[big_endian] : 0;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit >> SURROGATE_BITS == first >> SURROGATE_BITS;
}

static void add_utf16(struct text *utf8, const struct text *utf16, bool big_endian)
{
    for (size_t offset = 2; offset + 2 <= utf16->length; offset += 2) {
        uint32_t point = unit_at(utf16, offset, big_endian);
        uint32_t next = unit_at(utf16, offset + 2, big_endian);
        if (is_surrogate(point, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            point =
                FIRST_PAIRED + ((point - HIGH_SURROGATE) << SURROGATE_BITS) + next - LOW_SURROGATE;
            offset += 2;
        } else if (is_surrogate(point, HIGH_SURROGATE) || is_surrogate(point, LOW_SURROGATE)) {
            point = REPLACEMENT_CHARACTER;
        }
        add_utf8(utf8, point);
    }
}

void encoding_to_utf8(struct text *text)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    const char *data = text_get(text);
    bool big_endian = text_starts_with(data, "\xfe\xff");
    struct text utf8 = {0};
    if (big_endian || text_starts_with(data, "\xff\xfe"))
        add_utf16(&utf8, text, big_endian);
    else if (text_starts_with(data, utf8_mark))
        text_add_bytes(&utf8, data + strlen(utf8_mark), text->length - strlen(utf8_mark));
    else
        return;
    text_free(text);
    *text = utf8;
}
