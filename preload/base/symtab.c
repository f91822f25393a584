#include "preload/base/symtab.h"

#include <fcntl.h>
#include <string.h>

#include "preload/base/memory.h"

enum {
    SYMBOLS_PER_READ = 512
};

static bool read_exactly(int fd, void *to, size_t size, uint64_t offset)
{
    return system_read_at(fd, to, size, (off_t)offset) == (ssize_t)size;
}

/* The program headers must match, and the notes, which hold the build id. */
static bool is_loaded_file(int fd, const ElfW(Ehdr) * file, const struct module *module)
{
    if (file->e_phnum != module->header_count)
        return false;
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) in_file;
        ElfW(Phdr) in_memory;
        if (!read_exactly(fd, &in_file, sizeof in_file, file->e_phoff + i * sizeof in_file) ||
            !memory_read(&in_memory, &module->headers[i], sizeof in_memory) ||
            memcmp(&in_file, &in_memory, sizeof in_file) != 0)
            return false;
        char file_notes[256];
        char memory_notes[sizeof file_notes];
        size_t size = MIN(in_file.p_filesz, sizeof file_notes);
        if (in_file.p_type == PT_NOTE && read_exactly(fd, file_notes, size, in_file.p_offset) &&
            module->build_id_size &&
            memory_read(memory_notes, (const void *)(module->bias + in_file.p_vaddr), size) &&
            memmem(memory_notes, size, module->build_id, module->build_id_size) &&
            memcmp(file_notes, memory_notes, size) != 0)
            return false;
    }
    return true;
}

static bool read_section(int fd, const ElfW(Ehdr) * file, size_t index, ElfW(Shdr) * section)
{
    return read_exactly(fd, section, sizeof *section, file->e_shoff + index * sizeof *section);
}

static bool find_sections(struct symtab *table, const ElfW(Ehdr) * file)
{
    ElfW(Shdr) section;
    for (size_t i = 0; i < file->e_shnum && read_section(table->fd, file, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB ||
            (section.sh_type == SHT_DYNSYM && table->symbols.sh_type != SHT_SYMTAB))
            table->symbols = section;
    return table->symbols.sh_size &&
           read_section(table->fd, file, table->symbols.sh_link, &table->strings);
}

bool symtab_open(struct symtab *table, const struct module *module)
{
    *table = (struct symtab){.fd = system_open(module->path, O_RDONLY | O_NONBLOCK, 0)};
    if (table->fd < 0)
        return false;
    ElfW(Ehdr) file;
    if (read_exactly(table->fd, &file, sizeof file, 0) &&
        is_loaded_file(table->fd, &file, module) && find_sections(table, &file))
        return true;
    symtab_close(table);
    return false;
}

void symtab_close(struct symtab *table)
{
    system_close(table->fd);
}

void symtab_each_function(const struct symtab *table, void (*visit)(const ElfW(Sym) *, void *),
                          void *context)
{
    ElfW(Sym) symbols[SYMBOLS_PER_READ];
    for (uint64_t done = 0; done < table->symbols.sh_size; done += sizeof symbols) {
        size_t size = MIN(sizeof symbols, table->symbols.sh_size - done);
        if (!read_exactly(table->fd, symbols, size, table->symbols.sh_offset + done))
            return;
        for (size_t i = 0; i < size / sizeof *symbols; i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF)
                visit(&symbols[i], context);
    }
}

bool symtab_name(const struct symtab *table, const ElfW(Sym) * symbol, char *name, size_t size)
{
    ssize_t length = system_read_at(table->fd, name, size - 1,
                                    (off_t)(table->strings.sh_offset + symbol->st_name));
    name[MAX(length, 0)] = '\0';
    return name[0] != '\0';
}
