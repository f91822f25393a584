#include "decoder/symbolize/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decoder/base/memory.h"
#include "decoder/base/text.h"

static void find_symbols(struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        enum symbol_quality quality = header.sh_type == SHT_SYMTAB   ? SYMBOLS_ALL
                                      : header.sh_type == SHT_DYNSYM ? SYMBOLS_EXPORTED
                                                                     : SYMBOLS_NONE;
        if (quality > file->quality) {
            file->quality = quality;
            file->symbols = section;
            file->string_section = header.sh_link;
        }
    }
}

struct elf_file *elf_file_open(const char *path)
{
    /* Merely opening a device can do things. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    struct elf_file *file = memory_zeroed(1, sizeof *file);
    file->fd = fd;
    file->modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        return NULL;
    }
    find_symbols(file);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    ranges_free(&file->functions);
    elf_end(file->elf);
    close(file->fd);
    free(file);
}

bool elf_file_has_build_id(const struct elf_file *file, const char *hex)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    struct text own = {0};
    for (ssize_t i = 0; i < size && own.length <= strlen(hex); i++)
        text_add_format(&own, "%02x", ((const unsigned char *)bytes)[i]);
    bool same = text_same(text_get(&own), hex);
    text_free(&own);
    return same;
}

static void index_functions(struct elf_file *file)
{
    file->indexed = true;
    Elf_Data *data = file->symbols ? elf_getdata(file->symbols, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && i < INT32_MAX && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        /* Of aliases the global name is the known one: ncclAllReduce, not the weak pncclAllReduce.
         */
        unsigned binding = GELF_ST_BIND(symbol.st_info);
        ranges_add(&file->functions,
                   (struct range){
                       .start = symbol.st_value,
                       .end = symbol.st_value + symbol.st_size,
                       .value = symbol.st_name,
                       .weight = 2 * (binding == STB_GLOBAL) + (binding == STB_WEAK),
                   });
    }
    ranges_sort(&file->functions);
}

const char *elf_file_function(struct elf_file *file, uint64_t address)
{
    if (!file->indexed)
        index_functions(file);
    const struct range *function = ranges_find(&file->functions, address);
    const char *name =
        function ? elf_strptr(file->elf, file->string_section, function->value) : NULL;
    return name && *name ? name : NULL;
}
