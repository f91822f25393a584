#include "decoder/analyse/words.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "decoder/analyse/calls.h"
#include "decoder/base/human.h"
#include "decoder/model/names.h"
#include "decoder/model/owner.h"

enum {
    PATTERN_MAX = 96,
    RANGES_SHOWN = 8,
};

const char *words_join(struct arena *arena, const struct words *words, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < words->list.count; i++)
        size += strlen(words->list.items[i]) + strlen(separator);
    char *text = arena_alloc(arena, size);
    char *end = text;
    for (size_t i = 0; i < words->list.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), words->list.items[i]);
    return text;
}

const char *words_and(struct arena *arena, const struct words *words)
{
    if (words->list.count < 2)
        return words_join(arena, words, "");
    struct words leading = *words;
    const char *last = leading.list.items[--leading.list.count];
    return arena_printf(arena, "%s and %s", words_join(arena, &leading, ", "), last);
}

/* Copies the next item of a list and moves past it. */
static bool next_item(const char **list, char separator, char item[PATTERN_MAX])
{
    if (!**list)
        return false;
    const char *end = strchrnul(*list, separator);
    size_t length = end - *list < PATTERN_MAX ? (size_t)(end - *list) : PATTERN_MAX - 1;
    memcpy(item, *list, length);
    item[length] = '\0';
    *list = *end ? end + 1 : end;
    return true;
}

bool words_match(const char *patterns, const char *name)
{
    char pattern[PATTERN_MAX];
    while (name && next_item(&patterns, ' ', pattern)) {
        if ((pattern[0] == '*' || pattern[0] == name[0]) && fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

bool words_mention(const char *text, const char *phrases)
{
    char phrase[PATTERN_MAX];
    while (text && next_item(&phrases, '|', phrase)) {
        if (strcasestr(text, phrase))
            return true;
    }
    return false;
}

static const char *keep(struct arena *arena, struct text *text)
{
    const char *copy = arena_strdup(arena, text_get(text));
    text_free(text);
    return copy;
}

const char *words_bytes(struct arena *arena, uint64_t bytes)
{
    struct text text = {0};
    human_add_size(&text, bytes);
    return keep(arena, &text);
}

const char *words_duration(struct arena *arena, int64_t ns)
{
    struct text text = {0};
    human_add_duration(&text, ns > 0 ? (uint64_t)ns : 0);
    return keep(arena, &text);
}

const char *words_count(struct arena *arena, uint64_t count, const char *noun)
{
    struct text text = {0};
    human_add_count(&text, count, noun);
    return keep(arena, &text);
}

const char *words_kernel(struct arena *arena, const char *name)
{
    struct text text = {0};
    human_add_kernel(&text, name);
    return keep(arena, &text);
}

const char *words_ranks(struct arena *arena, const int *ranks, size_t count)
{
    struct text text = {0};
    text_add(&text, count == 1 ? "rank " : "ranks ");
    human_add_ranks(&text, ranks, count, RANGES_SHOWN);
    return keep(arena, &text);
}

const char *words_process(struct arena *arena, const struct process *process)
{
    if (process->ranks.count > 0)
        return words_ranks(arena, process->ranks.items, process->ranks.count);
    return process->pid ? arena_printf(arena, "process %" PRIu32, process->pid) : "the process";
}

const char *words_code(struct arena *arena, const struct call *call)
{
    const char *name = names_code(call_library(call), call->code);
    return name ? arena_printf(arena, "%s (%" PRId64 ")", name, call->code)
                : arena_printf(arena, "error %" PRId64, call->code);
}

const struct frame *words_users_frame(const struct stack *python)
{
    if (!python || python->frames.count == 0)
        return NULL;
    const struct frame *frame = owner_users_frame(python);
    return frame ? frame : &python->frames.items[0];
}

const char *words_python(struct arena *arena, const struct stack *python)
{
    const struct frame *frame = words_users_frame(python);
    if (!frame)
        return NULL;
    return arena_printf(arena, "%s, %s:%u", frame->function ? frame->function : "?",
                        frame->file ? text_file_name(frame->file) : "?", frame->line);
}

const char *words_call(struct arena *arena, const struct call *call)
{
    const char *python = words_python(arena, call->python);
    if (python)
        return arena_printf(arena, "%s in %s", call_name(call), python);
    const char *source = call_source(arena, call);
    return source ? arena_printf(arena, "%s at %s", call_name(call), source) : call_name(call);
}
