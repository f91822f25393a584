#include "decoder/base/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "decoder/base/arena.h"

enum {
    LONGEST_SYMBOL = 4096, /* the demangler's use of the stack grows with it */
    LONGEST_NAME = 16384,  /* back-references let a short symbol stand for terabytes */
};

struct output {
    struct text *text;
    size_t limit;
    jmp_buf too_long;
};

static void collect(const char *part, size_t size, void *context)
{
    struct output *output = context;
    if (output->text->length + size > output->limit)
        longjmp(output->too_long, 1); /* safe: this demangler holds nothing but stack */
    text_add_bytes(output->text, part, size);
}

static bool add_demangled(struct text *text, const char *symbol)
{
    struct output output = {.text = text, .limit = text->length + LONGEST_NAME};
    if (setjmp(output.too_long))
        return false;
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, &output);
}

static size_t length_without_clone_suffix(const char *symbol)
{
    static const char *const suffixes[] = {".part.", ".isra.",     ".constprop.", ".cold",
                                           ".llvm.", ".lto_priv.", ".localalias"};
    for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.'))
        for (size_t i = 0; i < COUNT_OF(suffixes); i++)
            if (text_starts_with(dot, suffixes[i]))
                return (size_t)(dot - symbol);
    return strlen(symbol);
}

void demangle_add(struct text *text, const char *symbol)
{
    size_t start = text->length;
    if (text_starts_with(symbol, "_Z") && strlen(symbol) <= LONGEST_SYMBOL &&
        add_demangled(text, symbol))
        return;
    text_truncate(text, start);
    text_add_bytes(text, symbol, length_without_clone_suffix(symbol));
}
