/* The function symbols in a loaded object's file, local ones included. Needs 16 KiB of stack. */
#pragma once

#include "preload/base/modules.h"

struct symtab {
    int fd;
    ElfW(Shdr) symbols, strings;
};

/* Fails if the file has gone, or is no longer the one that was loaded. */
bool symtab_open(struct symtab *table, const struct module *module);
void symtab_close(struct symtab *table);

/* st_value is an address in the file: add the module's bias. */
void symtab_each_function(const struct symtab *table, void (*visit)(const ElfW(Sym) *, void *),
                          void *context);

/* Cuts a name that does not fit. */
bool symtab_name(const struct symtab *table, const ElfW(Sym) * symbol, char *name, size_t size);
