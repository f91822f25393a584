/* What the application says: Python's tracebacks, exceptions, and reports of GPU errors. */
#include <stdio.h>
#include <stdlib.h>

#include "decoder/base/memory.h"
#include "decoder/base/text.h"
#include "decoder/read/log/clue.h"
#include "decoder/read/log/figures.h"
#include "decoder/read/log/hear.h"

enum {
    OPEN_TRACEBACKS = 1024, /* whose frames are kept at one time */
    FRAME_NAME_SIZE = 96,
};

struct frame_text {
    char file[2 * FRAME_NAME_SIZE], function[FRAME_NAME_SIZE];
    int64_t line;
};

static void copy_end(char *buffer, size_t size, struct span text)
{
    size_t kept = (size_t)text.length < size ? (size_t)text.length : size - 1;
    memcpy(buffer, text.start + text.length - kept, kept);
    buffer[kept] = '\0';
}

static void close_traceback(struct voices *voices, struct voice *voice)
{
    voices->open_tracebacks -= voice->traceback != NULL;
    free(voice->traceback);
    voice->traceback = NULL;
    voice->traceback_depth = 0;
    voice->in_traceback = false;
}

static bool hear_traceback(const struct line *line)
{
    struct match match;
    bool begins = strstr(line->text, "Traceback (most recent call last)") != NULL;
    if (!begins && !match_find(line->text, "File \"%s\", line %d, in %s", &match))
        return false;
    struct voice *voice = voice_of_label(line, &line->label);
    if (!voice)
        return true;
    voice->in_traceback = true;
    if (begins) {
        voice->traceback_depth = 0;
        return true;
    }
    if (!voice->traceback && line->voices->open_tracebacks < OPEN_TRACEBACKS) {
        voice->traceback = memory_resize(NULL, VOICE_FRAME_LIMIT, sizeof *voice->traceback);
        line->voices->open_tracebacks++;
    }
    if (voice->traceback) {
        struct frame_text *frame = &voice->traceback[voice->traceback_depth++ % VOICE_FRAME_LIMIT];
        struct span function = {match.text[1].start, (int)strcspn(match.text[1].start, " ")};
        copy_end(frame->file, sizeof frame->file, match.text[0]);
        copy_end(frame->function, sizeof frame->function, function);
        frame->line = match.number[0];
    }
    return true;
}

static void keep_traceback(struct voices *voices, struct voice *voice, struct stack *stack)
{
    for (size_t depth = voice->traceback_depth; depth > 0 && !stack->partial; depth--) {
        const struct frame_text *frame = &voice->traceback[(depth - 1) % VOICE_FRAME_LIMIT];
        voice_add_frame(voices, voice, stack, span_of(frame->file), frame->line,
                        span_of(frame->function));
    }
}

/* Where "torch.OutOfMemoryError: ..." starts, if the line is an exception's. */
static const char *find_exception(const char *text, bool in_traceback)
{
    struct match match;
    if (match_find(text, "what(): %s", &match))
        return match.text[0].start;
    for (const char *at = text; *at; at += *at != '\0') {
        const char *start = at;
        while (match_is_word_character(*at) || *at == '.')
            at++;
        const char *name = memrchr(start, '.', at - start);
        name = name ? name + 1 : start;
        char kind[FRAME_NAME_SIZE];
        copy_end(kind, sizeof kind, (struct span){name, (int)(at - name)});
        bool named = *name >= 'A' && *name <= 'Z' && strcmp(kind, "Error") != 0 &&
                     (text_ends_with(kind, "Error") || text_ends_with(kind, "Exception") ||
                      text_same(kind, "OutOfResources"));
        /* A traceback quotes source lines, such as "except KeyError:", which are none. */
        bool leads =
            start == text || (start - text >= 2 && strchr("]:|", start[-2]) && in_traceback);
        if (named && leads &&
            (text_starts_with(at, ": ") || text_starts_with(at, " (see above for traceback): ") ||
             (in_traceback && !*at)))
            return start;
        if (!in_traceback)
            break;
    }
    return NULL;
}

static bool is_same_error(const struct event *event, const struct clue *clue, const char *message)
{
    if (event->kind != EVENT_ERROR || event->clue.library != clue->library)
        return false;
    if (clue_is_uncoded(clue) || clue_is_uncoded(&event->clue))
        return event->clue.code == clue->code && (!clue->function == !event->clue.function) &&
               (!clue->function || text_same(clue->function, event->clue.function));
    return clue->library ? event->clue.code == clue->code || event->clue.code == CODE_UNKNOWN
                         : strncmp(event->message, message, VOICE_TEXT_LIMIT) == 0;
}

/* An error is told several times over: as a warning, as an exception, and by what re-raises it. */
static struct event *add_error(const struct line *line, struct voice *voice,
                               const struct clue *clue, const char *message, bool raised)
{
    struct event *event = NULL;
    for (size_t i = 0; !event && i < voice->events.count; i++)
        if (is_same_error(voice->events.items[i], clue, message))
            event = voice->events.items[i];
    if (!event && !(event = voice_add_event(line, voice, EVENT_ERROR, clue->library != 0)))
        return NULL;
    /* A job may catch one allocation's failure and end on another's, whose sizes then count. */
    int64_t asked = raised ? figures_asked(message) : -1;
    bool is_another = asked >= 0 && asked != figures_asked(event->message);
    if (is_another && voice->traceback_depth)
        event->stack = (struct stack){0};
    if (!event->message[0] || (raised && !event->raised) || is_another)
        event->message = voice_keep(line->voices, voice, span_of(message));
    if (!event->clue.function && clue->function)
        event->clue.function = voice_keep(line->voices, voice, span_of(clue->function));
    if (raised && event->stack.frames.count == 0)
        keep_traceback(line->voices, voice, &event->stack);
    event->clue.library = clue->library;
    event->clue.code = clue->code;
    event->raised |= raised;
    event->last = line->position;
    voice_watch_after(line->voices, event);
    return voice->latest_error = event;
}

static void quote_warning(const struct line *line, struct voice *voice, struct span words)
{
    struct event *error = voice ? voice->latest_error : NULL;
    if (error && error->clue.library == API_NCCL && !error->last_error && words.length > 0)
        error->last_error = voice_keep(line->voices, voice, words);
}

/* PyTorch prints "Last error:", and then on a line of its own the warning, if there was one. */
static bool hear_last_error(const struct line *line, struct voice *voice)
{
    static const char *const not_warnings[] = {"Exception raised from", "Traceback (",    "frame #",
                                               "Warning: WARNING",      "closing signal", NULL};
    struct match match;
    if (match_find(line->text, "Last error:%s", &match)) {
        quote_warning(line, voice, match_trim(match.text[0]));
        voice->last_error_column = match.text[0].length ? 0 : 1 + (int)(match.start - line->text);
        line->voices->follow += line->voices->follow == 0;
        return true;
    }
    size_t column = voice->last_error_column;
    voice->last_error_column = 0;
    if (column == 0 || strlen(line->text) < column || match_any(line->text, not_warnings))
        return false;
    quote_warning(line, voice, span_of(line->text + column - 1));
    return true;
}

static void hear_progress(const struct line *line, struct voice *voice)
{
    static const char *const signs[] = {"loss",     "Loss",      "step ",      "Step ", "epoch",
                                        "Epoch",    "iter ",     "iteration ", "it/s",  "s/it",
                                        "tokens/s", "\" 200 OK", NULL};
    if ((voice && voice->in_traceback) || !strpbrk(line->text, "0123456789") ||
        !match_any(line->text, signs) || strstr(line->text, "frame #"))
        return;
    voice_note_progress(&line->voices->progress, line->position);
    if (voice)
        voice_note_progress(&voice->progress, line->position);
}

static void hear_suspect(const struct line *line)
{
    static const char *const signs[] = {"error",  "Error",   "ERROR", "failed",
                                        "Failed", "failure", NULL};
    if (!line->voices->suspect[0] && match_any(line->text, signs) &&
        clue_speaks_of_gpus(line->text))
        voice_note_suspect(line);
}

bool hear_errors(const struct line *line)
{
    /* These tell of another process's end, which has its own lines. */
    static const char *const launchers[] = {"ChildFailedError", "CalledProcessError",
                                            "ProcessRaisedException", "SignalException", NULL};
    static const char *const trouble[] = {"rror",      "RROR",           "fail",     "Fail",
                                          "xception",  "what()",         "fault",    "GPUassert",
                                          "CuDNN lib", "OutOfResources", "OOM when", NULL};
    struct voice *voice = voice_if_known(line);
    if ((voice && hear_last_error(line, voice)) || hear_traceback(line))
        return true;
    char name[CLUE_NAME_SIZE];
    bool troubled = match_any(line->text, trouble);
    const char *exception =
        troubled ? find_exception(line->text, voice && voice->in_traceback) : NULL;
    /* Inside a traceback, other lines are quoted source. */
    bool is_source = !exception && voice && voice->in_traceback && !strstr(line->text, ": ");
    struct clue clue = troubled && !is_source ? clue_in_line(line->text, exception != NULL, name)
                                              : (struct clue){0};
    if (!exception && !clue.library) {
        if (troubled && !is_source)
            hear_suspect(line);
        hear_progress(line, voice);
        return false;
    }
    if (!(voice = voice_of_label(line, &line->label)))
        return true;
    if (clue.library || !match_any(exception, launchers))
        add_error(line, voice, &clue, exception ? exception : line->text, exception != NULL);
    if (exception)
        close_traceback(line->voices, voice);
    hear_nccl_version(line->voices, voice, line->text);
    struct match match;
    if (match_find(line->text, "(may be unrelated) '%s'.", &match) ||
        match_find(line->text, "Last error: %s", &match))
        quote_warning(line, voice, match.text[0]);
    return true;
}
