/* The shim's own lines on stderr, for when the log is all that outlived the pod. */
#include <stdio.h>

#include "decoder/base/text.h"
#include "decoder/model/log_facts.h"
#include "decoder/read/log/clue.h"
#include "decoder/read/log/hear.h"

enum {
    STALLS_MAX = 64,
    SECOND_MS = 1000,
    STALL_SECONDS_MAX = 1 << 30,
};

/* "cudaMemPoolCreate returned cudaErrorNotSupported (801)" */
static struct clue read_call(const struct line *line, struct voice *voice, const char *text)
{
    struct span name = match_word(text);
    struct match match;
    if (!match_start(text + name.length, " returned %s(%d)", &match) &&
        !match_start(text + name.length, " reported %s(%d)", &match))
        return (struct clue){0};
    const char *function = voice_keep(line->voices, voice, name);
    return (struct clue){text_same(function, "ibv_poll_cq") ? API_COMPLETION
                                                            : clue_library_of(function),
                         match.number[0], function};
}

static void hear_alarm(const struct line *line, struct voice *voice, const char *text)
{
    /* The first line is the news, and so is NCCL's failure after that of a call beneath it. */
    const struct event *earlier = voice->latest_error;
    if (earlier && (earlier->clue.library == API_NCCL || !text_starts_with(text, "nccl")))
        return;
    struct clue clue = read_call(line, voice, text);
    struct event *error = clue.library ? voice_add_event(line, voice, EVENT_ERROR, true) : NULL;
    if (!error)
        return;
    error->clue = clue;
    voice->latest_error = error;
    struct match match;
    if (match_find(text, "the last call to fail inside NCCL: ", &match)) {
        text = match.end;
        error->beneath = read_call(line, voice, text);
    }
    if (match_find(text, ") to %s in lib", &match) &&
        (text_starts_with(match.end, "nccl") || text_starts_with(match.end, "rccl")))
        error->beneath_caller = voice_keep(line->voices, voice, match.text[0]);
}

/* A stall that ends is no hang, so unlike other facts these are replaced. */
static void hear_stall(const struct line *line, struct voice *voice, const char *text)
{
    char waited[sizeof "18446744073709551615"] = "";
    char sequence[sizeof waited] = "";
    char operation[CLUE_NAME_SIZE] = "";
    struct match match;
    if (voice->stalls++ >= STALLS_MAX)
        return;
    if (match_find(text, "rank %d of %d", &match) && voice->label.rank == LABEL_NONE)
        voice->label.rank = label_rank(match.number[0]);
    if (match_find(text, "has waited %d.%d s in ", &match) && match.number[0] >= 0 &&
        match.number[0] < STALL_SECONDS_MAX) {
        snprintf(waited, sizeof waited, "%lld", (long long)match.number[0] * SECOND_MS);
        snprintf(operation, sizeof operation, "%.*s", SPAN(match_word(match.end)));
        const char *mark = strstr(match.end, " #");
        if (mark && match_start(mark, " #%d", &match)) {
            const char *name = mark;
            while (name > text && match_is_word_character(name[-1]))
                name--;
            snprintf(operation, sizeof operation, "%.*s", SPAN(match_word(name)));
            snprintf(sequence, sizeof sequence, "%lld", (long long)match.number[0]);
        }
    }
    voice->timed_out = waited[0] ? line->position : 0;
    process_set_fact(voice->process, LOG_TIMEOUT_MS, waited);
    process_set_fact(voice->process, LOG_TIMEOUT_OPERATION, operation);
    process_set_fact(voice->process, LOG_TIMEOUT_SEQUENCE, sequence);
    process_set_fact(voice->process, LOG_TIMEOUT_IS_STALL, waited[0] ? "1" : "");
}

bool hear_tracer(const struct line *line)
{
    struct match match;
    if (!match_find(line->text, "libtrace[%d]: ", &match))
        return false;
    const char *text = match.end;
    if (text_starts_with(text, "recording ") || text_starts_with(text, "warning: "))
        return true;
    struct label label = line->label;
    label.pid = (uint32_t)match.number[0];
    struct voice *voice = voice_of_label(line, &label);
    if (!voice)
        return true;
    if (text_starts_with(text, "stall: ") || text_starts_with(text, "the wait ended")) {
        hear_stall(line, voice, text);
    } else if (match_start(text, "exit status %d.", &match)) {
        /* The call that it goes on to name may be a harmless probe. */
        voice->ended = line->position;
        voice->process->ending = ENDING_EXITED;
        voice->process->status = (uint8_t)match.number[0];
    } else {
        hear_alarm(line, voice, text);
    }
    return true;
}
