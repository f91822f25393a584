/* This is plain libdw, not libdwfl, which would look for debug files itself, over the network. */
#include "decoder/symbolize/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdlib.h>

#include "decoder/base/map.h"
#include "decoder/base/memory.h"
#include "decoder/symbolize/ranges.h"

enum {
    DEEPEST_SCOPE = 128,
    MOST_RANGES_OF_A_SCOPE = 1 << 20,
};

struct lines {
    Dwarf *dwarf;
    /* The units' own ranges, as Clang writes no .debug_aranges. Values are offsets of DIEs. */
    struct ranges units;
    struct map functions; /* a struct ranges for each unit that has been looked into */
};

static void add_ranges(struct ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    ptrdiff_t next = 0;
    for (size_t i = 0;
         i < MOST_RANGES_OF_A_SCOPE && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;
         i++)
        ranges_add(ranges,
                   (struct range){.start = start, .end = end, .value = dwarf_dieoffset(die)});
}

struct lines *lines_open(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    struct lines *lines = memory_zeroed(1, sizeof *lines);
    lines->dwarf = dwarf;
    Dwarf_Off next;
    size_t header_size;
    for (Dwarf_Off offset = 0;
         dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 && next > offset;
         offset = next) {
        Dwarf_Die unit;
        if (dwarf_offdie(dwarf, offset + header_size, &unit))
            add_ranges(&lines->units, &unit);
    }
    ranges_sort(&lines->units);
    if (lines->units.count)
        return lines;
    lines_close(lines);
    return NULL;
}

static void free_ranges(void *ranges)
{
    ranges_free(ranges);
    free(ranges);
}

void lines_close(struct lines *lines)
{
    map_free(&lines->functions, free_ranges);
    ranges_free(&lines->units);
    dwarf_end(lines->dwarf);
    free(lines);
}

/* A function's code may be described inside a namespace, a class or another function. `reached`
 * only moves forward, so that links in a damaged file cannot lead to a DIE twice. */
static void index_functions(struct ranges *functions, Dwarf_Die *parent, unsigned depth,
                            Dwarf_Off *reached)
{
    Dwarf_Die die;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_dieoffset(&die) <= *reached)
            return;
        *reached = dwarf_dieoffset(&die);
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &die);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_lexical_block ||
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            index_functions(functions, &die, depth + 1, reached);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static bool find_function(struct lines *lines, Dwarf_Die *unit, uint64_t address,
                          Dwarf_Die *function)
{
    void **functions = map_slot_number(&lines->functions, dwarf_dieoffset(unit));
    if (!*functions) {
        *functions = memory_zeroed(1, sizeof(struct ranges));
        index_functions(*functions, unit, 0, &(Dwarf_Off){0});
        ranges_sort(*functions);
    }
    const struct range *range = ranges_find(*functions, address);
    return range && dwarf_offdie(lines->dwarf, range->value, function);
}

static bool enter_scope_at(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    if (dwarf_child(scope, &child) != 0)
        return false;
    do {
        if (dwarf_haspc(&child, address) == 1) {
            *scope = child;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *symbol_of(Dwarf_Die *die)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *symbol = NULL;
    Dwarf_Attribute attribute;
    for (size_t i = 0; !symbol && i < sizeof names / sizeof *names; i++)
        symbol = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
    return symbol;
}

static void read_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    size_t file_count;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(unit, &files, &file_count) == 0 && number < file_count)
        place->file = dwarf_filesrc(files, number, NULL, NULL);
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
        place->line = (unsigned)number;
}

size_t lines_find(struct lines *lines, uint64_t address,
                  struct source_place places[LINES_MOST_PLACES])
{
    const struct range *range = ranges_find(&lines->units, address);
    Dwarf_Die unit;
    if (!range || !dwarf_offdie(lines->dwarf, range->value, &unit))
        return 0;

    /* Filled from the far end, as the scopes are met outermost first. */
    struct source_place *place = &places[LINES_MOST_PLACES - 1];
    *place = (struct source_place){0};
    Dwarf_Die scope;
    if (find_function(lines, &unit, address, &scope)) {
        place->symbol = symbol_of(&scope);
        for (unsigned depth = 0; depth < DEEPEST_SCOPE && enter_scope_at(&scope, address);
             depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            if (place > places)
                read_call_site(&unit, &scope, place--);
            *place = (struct source_place){.symbol = symbol_of(&scope)};
        }
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0) {
        place->file = dwarf_linesrc(line, NULL, NULL);
        place->line = (unsigned)number;
    }
    size_t count = (size_t)(places + LINES_MOST_PLACES - place);
    memmove(places, place, count * sizeof *places);
    return count;
}
