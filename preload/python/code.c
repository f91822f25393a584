#include "preload/python/code.h"

#include "preload/python/lines.h"
#include "preload/python/python.h"
#include "preload/python/text.h"

enum {
    HASHED_BYTES_MAX = 128,
    LINE_TABLE_MAX = 1 << 24
};

/* Covers a short run whole, and the two ends of a long one. */
static uint64_t hash_run(bool direct, uintptr_t start, size_t size)
{
    uint64_t words[HASHED_BYTES_MAX / sizeof(uint64_t)];
    size_t taken = size < sizeof words ? size : sizeof words;
    size_t count = (taken + sizeof *words - 1) / sizeof *words;
    if (!count)
        return 0;
    words[count - 1] = 0;
    size_t head = size > taken ? taken / 2 : taken;
    if (!python_read(direct, words, start, head))
        return 0;
    if (size > taken && !python_read(direct, (char *)words + head, start + size - head, head))
        return 0;
    uint64_t hash = size;
    for (size_t i = 0; i < count; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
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
