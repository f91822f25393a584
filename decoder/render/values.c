#include "decoder/render/values.h"

#include <math.h>

#include "decoder/base/escape.h"
#include "decoder/base/human.h"
#include "decoder/model/names.h"

enum {
    DEEPEST_STRUCT = 8,
    LONGEST_KEY = 128,
    MOST_VALUES = 64, /* one bit each */
};

struct printer {
    struct text *text;
    const struct value *values;
    bool json;
};

static void add_word(const struct printer *printer, const char *word)
{
    if (printer->json)
        escape_add_json(printer->text, word);
    else
        escape_add(printer->text, word);
}

static void add_hex(const struct printer *printer, uint64_t number)
{
    if (printer->json)
        text_add_char(printer->text, '"');
    text_add_hex(printer->text, number);
    if (printer->json)
        text_add_char(printer->text, '"');
}

static void add_float(const struct printer *printer, const struct value *value)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } view = {value->number};
    bool narrow = value->parameter->size == sizeof(float);
    double number = narrow ? view.narrow : view.wide;
    if (isfinite(number))
        text_add_format(printer->text, narrow ? "%.7g" : "%.15g", number);
    else
        add_word(printer, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
}

static void add_flags(const struct printer *printer, const struct value *value)
{
    struct arena arena = {0};
    const char *names = names_flags(&arena, value->parameter->type, value->number);
    if (names)
        add_word(printer, names);
    else
        add_hex(printer, value->number);
    arena_free(&arena);
}

static void add_kernel(const struct printer *printer, const char *name)
{
    struct text brief = {0};
    human_add_kernel(&brief, name);
    add_word(printer, text_get(&brief));
    text_free(&brief);
}

static void add_value(const struct printer *printer, const struct value *value)
{
    const char *name = value->text;
    switch (value->parameter->kind) {
    case API_KIND_ENUM:
        name = names_enum(value->parameter->type, (int64_t)value->number);
        __attribute__((fallthrough));
    case API_KIND_SIGNED:
        if (!name)
            text_add_signed(printer->text, (int64_t)value->number);
        break;
    case API_KIND_UNSIGNED:
    case API_KIND_SIZE:
        /* Many readers of JSON refuse larger numbers, which are mistakes or masks anyway. */
        if (value->number <= INT64_MAX)
            text_add_unsigned(printer->text, value->number);
        else
            add_hex(printer, value->number);
        return;
    case API_KIND_FLAGS:
        add_flags(printer, value);
        return;
    case API_KIND_FLOAT:
        add_float(printer, value);
        return;
    case API_KIND_STRING:
        escape_add_json(printer->text, name ? name : "");
        return;
    default:
        if (name && !printer->json) {
            add_kernel(printer, name);
            return;
        }
        if (!name)
            add_hex(printer, value->number);
    }
    if (name)
        add_word(printer, name);
}

/* The length of the part of a name that starts at `name`. */
static size_t part_length(const char *name, unsigned depth)
{
    return (size_t)((depth < DEEPEST_STRUCT ? strchrnul(name, '.') : strchr(name, '\0')) - name);
}

static void add_key(const struct printer *printer, const char *name, size_t length, bool second)
{
    char key[LONGEST_KEY + sizeof "_out"];
    length = length < LONGEST_KEY ? length : LONGEST_KEY;
    memcpy(key, name, length);
    memcpy(key + length, second ? "_out" : "\0\0\0\0", sizeof "_out");
    add_word(printer, key);
    text_add_char(printer->text, printer->json ? ':' : '=');
}

/* Those of `candidates` whose name goes on at `offset` with the same part as `name` does. */
static uint64_t same_part(const struct printer *printer, uint64_t candidates, size_t offset,
                          const char *name, size_t length)
{
    uint64_t same = 0;
    for (; candidates; candidates &= candidates - 1) {
        int index = __builtin_ctzll(candidates);
        const char *other = printer->values[index].parameter->name + offset;
        if (*other == *name && strncmp(other, name, length) == 0 && other[length] == name[length])
            same |= UINT64_C(1) << index;
    }
    return same;
}

/* Prints the values in `members`, whose names all have the same first `offset` bytes. */
static void add_members(const struct printer *printer, uint64_t members, size_t offset,
                        unsigned depth)
{
    uint64_t inputs_printed = 0;
    for (bool first = true; members; first = false) {
        if (!first)
            text_add(printer->text, printer->json ? "," : ", ");
        uint64_t bit = members & -members;
        const struct value *value = &printer->values[__builtin_ctzll(members)];
        const char *name = value->parameter->name + offset;
        size_t length = part_length(name, depth);
        if (name[length] == '.') {
            uint64_t fields = same_part(printer, members, offset, name, length);
            add_key(printer, name, length, false);
            text_add_char(printer->text, '{');
            add_members(printer, fields, offset + length + 1, depth + 1);
            text_add_char(printer->text, '}');
            members &= ~fields;
            continue;
        }
        bool output = value->parameter->output;
        bool both =
            printer->json && output && same_part(printer, inputs_printed, offset, name, length);
        add_key(printer, name, length, both);
        if (output && !printer->json)
            text_add_char(printer->text, '[');
        add_value(printer, value);
        if (output && !printer->json)
            text_add_char(printer->text, ']');
        inputs_printed |= output ? 0 : bit;
        members &= ~bit;
    }
}

void render_values(struct text *text, const struct call *call, bool json)
{
    size_t count = call->values.count;
    uint64_t all = count >= MOST_VALUES ? UINT64_MAX : (UINT64_C(1) << count) - 1;
    add_members(&(struct printer){text, call->values.items, json}, all, 0, 0);
}
