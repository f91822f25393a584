/* An ELF file's identity and function names. It may be anything: its path came from a trace. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

#include "decoder/symbolize/ranges.h"

enum symbol_quality {
    SYMBOLS_NONE,
    SYMBOLS_EXPORTED,
    SYMBOLS_ALL,
};

struct elf_file {
    Elf *elf;
    int fd;
    int64_t modified_ns;
    enum symbol_quality quality;
    Elf_Scn *symbols;
    size_t string_section;
    struct ranges functions;
    bool indexed;
};

/* NULL unless it is a regular file in ELF's format. */
struct elf_file *elf_file_open(const char *path);
void elf_file_close(struct elf_file *file);

/* `hex` is "" to ask whether it has none. */
bool elf_file_has_build_id(const struct elf_file *file, const char *hex);

/* The symbol of the function that holds the address, or NULL. It lives as long as the file. */
const char *elf_file_function(struct elf_file *file, uint64_t address);
