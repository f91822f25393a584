#include "preload/python/code.h"

#include "preload/python/lines.h"
#include "preload/python/python.h"
#include "preload/python/text.h"

enum {
    HASHED_BYTES_MAX = 128,
    LINE_TABLE_MAX = 1 << 24
};

/* The words are mixed apart and then added, so that the processor can overlap them. */
static uint64_t hash_words(const char *bytes, size_t size)
{
    uint64_t hash = 0;
    uint64_t word = 0;
    if (size < sizeof word) {
        for (size_t i = 0; i < size; i++)
            word = word << 8 | (uint8_t)bytes[i];
        return word;
    }
    for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash += hash_mix(0, word) * (at + 1);
    }
    memcpy(&word, bytes + size - sizeof word, sizeof word);
    return hash_mix(hash, word);
}

static uint64_t hash_piece(bool direct, uintptr_t start, size_t size)
{
    char copy[HASHED_BYTES_MAX];
    if (direct)
        return hash_words((const char *)start, size);
    return python_read(false, copy, start, size) ? hash_words(copy, size) : 0;
}

/* Covers a short run whole, and the two ends of a long one. */
static uint64_t hash_run(bool direct, uintptr_t start, size_t size)
{
    if (size <= HASHED_BYTES_MAX)
        return hash_mix(hash_mix(0, size), hash_piece(direct, start, size));
    size_t half = HASHED_BYTES_MAX / 2;
    return hash_mix(hash_piece(direct, start, half) + size,
                    hash_piece(direct, start + size - half, half));
}

static uint64_t hash_text(const struct python_layout *layout, bool direct, uintptr_t field)
{
    struct python_text text;
    if (!python_text_open(layout, direct, python_word(direct, field), &text))
        return 0;
    return hash_run(direct, text.characters, text.length * text.width);
}

static size_t line_table(const struct python_layout *layout, bool direct, uintptr_t code,
                         uintptr_t *start)
{
    uintptr_t bytes = python_word(direct, code + layout->code_lines);
    size_t size = bytes ? python_word(direct, bytes + PYTHON_OBJECT_LENGTH) : 0;
    *start = bytes + PYTHON_BYTES_DATA;
    return size <= LINE_TABLE_MAX ? size : 0;
}

uint64_t python_code_identity(const struct python_layout *layout, bool direct, uintptr_t code)
{
    if (layout->minor >= PYTHON_HAS_CODE_VERSIONS) {
        uint32_t version = python_int(direct, code + layout->code_version);
        if (version)
            return hash_mix(hash_mix(0, code), version);
        direct = false; /* these versions free interned names at shutdown, even those in use */
    }
    /* The name, file and table are freed with the code and their addresses reused with it, so only
     * their contents can tell. */
    uintptr_t table;
    size_t table_size = line_table(layout, direct, code, &table);
    uint64_t hash = hash_mix(code, hash_run(direct, table, table_size));
    hash = hash_mix(hash, hash_text(layout, direct, code + layout->code_name));
    hash = hash_mix(hash, hash_text(layout, direct, code + layout->code_file));
    return hash_mix(hash, python_int(direct, code + layout->code_first_line));
}

bool python_describe(const struct python_frame *frame, struct python_place *place)
{
    const struct python_interpreter *interpreter = python_interpreter();
    if (!interpreter)
        return false;
    const struct python_layout *layout = &interpreter->layout;
    const bool direct = false; /* shutdown may be freeing the names */
    struct python_text name;
    struct python_text file;
    if (!python_text_open(layout, direct, python_word(direct, frame->code + layout->code_name),
                          &name) ||
        !python_text_open(layout, direct, python_word(direct, frame->code + layout->code_file),
                          &file) ||
        !python_text_copy(&name, false, place->function, sizeof place->function) ||
        !python_text_copy(&file, true, place->file, sizeof place->file))
        return false;

    struct python_window table = {0};
    table.size = line_table(layout, direct, frame->code, &table.start);
    int first_line = python_int(direct, frame->code + layout->code_first_line);
    place->line = python_line(layout->minor, &table, first_line, frame->offset);
    return true;
}
