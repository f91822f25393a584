#include "decoder/model/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/model/names_table.h"

/* For rows that begin with their name. */
static int compare_name(const void *name, const void *row)
{
    return strcmp(name, names_strings + *(const uint32_t *)row);
}

static const struct names_type *find_type(const char *name)
{
    if (!name)
        return NULL;
    return bsearch(name, names_types, names_type_count, sizeof *names_types, compare_name);
}

static const struct names_status *find_status(enum api_library library, int64_t code)
{
    for (size_t i = 0; i < names_status_count; i++)
        if (names_statuses[i].library == library && names_statuses[i].code == code)
            return &names_statuses[i];
    return NULL;
}

const char *names_code(enum api_library library, int64_t code)
{
    const struct names_status *status = find_status(library, code);
    return status ? names_strings + status->name : NULL;
}

const char *names_code_text(enum api_library library, int64_t code)
{
    const struct names_status *status = find_status(library, code);
    return status && status->text ? names_strings + status->text : NULL;
}

bool names_find_code(enum api_library library, const char *name_or_text, int64_t *code)
{
    for (size_t i = 0; i < names_status_count && *name_or_text; i++) {
        const struct names_status *status = &names_statuses[i];
        if (status->library == library &&
            (strcmp(names_strings + status->name, name_or_text) == 0 ||
             strcmp(names_strings + status->text, name_or_text) == 0)) {
            *code = status->code;
            return true;
        }
    }
    return false;
}

const char *names_enum(const char *type, int64_t number)
{
    const struct names_type *found = find_type(type);
    if (!found || number < INT32_MIN || number > UINT32_MAX)
        return NULL;
    const struct names_member *members = &names_members[found->first_member];
    for (size_t i = 0; i < found->member_count; i++)
        if (members[i].value == (uint32_t)number)
            return names_strings + members[i].name;
    return NULL;
}

const char *names_flags(struct arena *arena, const char *type, uint64_t bits)
{
    const struct names_type *found = find_type(type);
    if (!found)
        return NULL;
    if (bits == 0) {
        const char *none = names_enum(type, 0);
        return none ? none : "0";
    }
    const struct names_member *members = &names_members[found->first_member];
    const char *text = "";
    for (size_t i = 0; i < found->member_count; i++) {
        uint64_t bit = members[i].value;
        bool is_mask = bit & (bit - 1);
        if (is_mask || !(bits & bit))
            continue;
        text = arena_printf(arena, "%s|%s", text, names_strings + members[i].name);
        bits &= ~bit;
    }
    if (bits)
        text = arena_printf(arena, "%s|0x%" PRIx64, text, bits);
    return text + 1;
}

bool names_is_function(const char *name)
{
    return bsearch(name, names_functions, names_function_count, sizeof *names_functions,
                   compare_name) != NULL;
}

static size_t without_suffix(const char *symbol, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && memcmp(symbol + length - size, suffix, size) == 0 ? length - size
                                                                              : length;
}

/* Drops `mark` and the digits after it. */
static size_t without_version(const char *symbol, size_t length, const char *mark)
{
    size_t digits_at = length;
    while (digits_at > 0 && isdigit((unsigned char)symbol[digits_at - 1]))
        digits_at--;
    size_t mark_at = without_suffix(symbol, digits_at, mark);
    return digits_at < length && mark_at < digits_at ? mark_at : length;
}

const char *names_source_spelling(struct arena *arena, const char *symbol)
{
    static const char *const per_thread[] = {"_ptsz", "_ptds", "_spt"};
    size_t length = strlen(symbol);
    for (size_t i = 0; i < COUNT_OF(per_thread); i++)
        length = without_suffix(symbol, length, per_thread[i]);
    length = without_version(symbol, length, "_v");
    if (strncmp(symbol, "hip", strlen("hip")) == 0)
        length = without_version(symbol, length, "R");
    return arena_copy(arena, symbol, length);
}
