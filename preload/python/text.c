#include "preload/python/text.h"

#include "preload/python/window.h"

enum {
    STATE_WIDTH_SHIFT = 2,
    STATE_WIDTH_MASK = 7,
    STATE_COMPACT = 1 << 5,
    STATE_ASCII = 1 << 6,
    LENGTH_MAX = 1 << 16,
    UTF8_MAX = 4,
    REPLACEMENT = 0xfffd,
};

bool python_text_open(const struct python_layout *layout, bool direct, uintptr_t object,
                      struct python_text *text)
{
    if (!object)
        return false;
    unsigned state = python_int(direct, object + PYTHON_TEXT_STATE);
    text->length = python_word(direct, object + PYTHON_OBJECT_LENGTH);
    text->width = (state >> STATE_WIDTH_SHIFT) & STATE_WIDTH_MASK;
    if (!(state & STATE_COMPACT)) /* an instance of a subclass of str */
        text->characters = python_word(direct, object + layout->compact_size);
    else
        text->characters =
            object + (state & STATE_ASCII ? layout->ascii_size : layout->compact_size);
    return text->characters && text->length <= LENGTH_MAX &&
           (text->width == 1 || text->width == 2 || text->width == 4);
}

/* Returns the number of bytes. */
static size_t encode(uint32_t character, char out[UTF8_MAX])
{
    /* A surrogate stands for a byte of a file name that was not text. */
    if (!character || (character >= 0xd800 && character < 0xe000) || character > 0x10ffff)
        character = REPLACEMENT;
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)((0xf00 >> size) | character);
    return size;
}

bool python_text_copy(const struct python_text *text, bool keep_end, char *out, size_t size)
{
    struct python_window window = {.start = text->characters, .size = text->length * text->width};
    size_t used = 0;
    for (size_t done = 0; done < text->length; done++) {
        size_t index = keep_end ? text->length - 1 - done : done;
        uint32_t character = 0;
        for (size_t byte = 0; byte < text->width; byte++)
            character |= (uint32_t)python_window_byte(&window, index * text->width + byte)
                         << (8 * byte);
        char bytes[UTF8_MAX];
        size_t count = encode(character, bytes);
        if (used + count >= size)
            break;
        memcpy(keep_end ? out + size - used - count : out + used, bytes, count);
        used += count;
    }
    if (keep_end)
        memmove(out, out + size - used, used);
    out[used] = '\0';
    return !window.failed;
}
