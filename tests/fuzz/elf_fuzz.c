/* A binary that a trace names: its symbols, its DWARF, and the demangling of both. */
#include <elfutils/libdwelf.h>

#include "decoder/base/demangle.h"
#include "decoder/symbolize/elf_file.h"
#include "decoder/symbolize/lines.h"
#include "tests/fuzz/harness.h"

enum {
    MOST_FUNCTIONS = 16,
    ADDRESSES_EACH = 8,
};

static void look_up(struct elf_file *file, struct lines *lines, uint64_t address)
{
    struct text text = {0};
    const char *symbol = elf_file_function(file, address);
    if (symbol)
        demangle_add(&text, symbol);
    struct source_place places[LINES_MOST_PLACES];
    size_t count = lines ? lines_find(lines, address, places) : 0;
    for (size_t i = 0; i < count; i++) {
        if (places[i].symbol)
            demangle_add(&text, places[i].symbol);
        if (places[i].file)
            text_add(&text, places[i].file);
    }
    text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = harness_new_file(0);
    harness_write(0, 0, data, size);
    struct elf_file *file = elf_file_open(path);
    if (!file)
        return 0;
    elf_file_has_build_id(file, "0123456789abcdef");
    dwelf_elf_gnu_debuglink(file->elf, &(GElf_Word){0});
    struct lines *lines = lines_open(file->elf);
    look_up(file, lines, 0);
    for (size_t i = 0; i < file->functions.count && i < MOST_FUNCTIONS; i++) {
        struct range function = file->functions.items[i];
        for (uint64_t part = 0; part < ADDRESSES_EACH; part++)
            look_up(file, lines,
                    function.start + (function.end - function.start) / ADDRESSES_EACH * part);
    }
    if (lines)
        lines_close(lines);
    elf_file_close(file);
    return 0;
}
