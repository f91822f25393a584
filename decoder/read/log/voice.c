#include "decoder/read/log/voice.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LINES_WATCHED = 200,
    TELLINGS_WATCHED = 8, /* of one event */
};

struct key {
    unsigned file; /* 0 for a signature that means the same in every log */
    bool of_nccl;
    struct label label;
};

static size_t make_key(struct key *key, unsigned file, bool of_nccl, const struct label *label)
{
    memset(key, 0, offsetof(struct key, label));
    key->file = file;
    key->of_nccl = of_nccl;
    key->label = *label;
    return offsetof(struct key, label.place) + strlen(label->place);
}

static size_t label_key(struct key *key, const struct line *line, const struct label *label)
{
    bool global = label->rank != LABEL_NONE || label->task != LABEL_NONE || label->place[0];
    return make_key(key, global ? 0 : line->voices->file, false, label);
}

static bool spend(struct voices *voices, size_t bytes)
{
    if (voices->bytes + bytes > VOICE_BYTES_LIMIT) {
        voices->overflowed = true;
        return false;
    }
    voices->bytes += bytes;
    return true;
}

static struct voice *find_or_add(const struct line *line, const struct key *key, size_t size)
{
    struct voices *voices = line->voices;
    struct voice *voice = map_get(&voices->by_key, key, size);
    if (!voice) {
        if (voices->by_key.count == VOICE_LIMIT) {
            voices->overflowed = true;
            return NULL;
        }
        struct process *process = process_new(ORIGIN_LOG, voices->path);
        voice = ARENA_NEW(&process->arena, struct voice);
        *voice = (struct voice){.process = process,
                                .label = key->label,
                                .device = LABEL_NONE,
                                .file = voices->file,
                                .first = line->position};
        *map_slot(&voices->by_key, key, size) = voice;
    }
    voices->lines_heard++;
    voice->last = line->position;
    return voice;
}

struct voice *voice_of_label(const struct line *line, const struct label *label)
{
    struct key key;
    size_t size = label_key(&key, line, label);
    return find_or_add(line, &key, size);
}

struct voice *voice_if_known(const struct line *line)
{
    struct key key;
    size_t size = label_key(&key, line, &line->label);
    return map_get(&line->voices->by_key, &key, size);
}

struct voice *voice_of_nccl(const struct line *line, struct span host, uint32_t pid)
{
    struct label signature = LABEL_EMPTY;
    signature.pid = pid;
    memcpy(signature.place, host.start,
           host.length < LABEL_NAME_SIZE ? host.length : LABEL_NAME_SIZE - 1);
    struct key key;
    size_t size = make_key(&key, 0, true, &signature);
    struct voice *voice = find_or_add(line, &key, size);
    if (voice && !voice->host) {
        voice->host = arena_strdup(&voice->process->arena, signature.place);
        voice->label = line->label;
        /* NCCL writes to the descriptor itself, so these can only come from another's line. */
        voice->label.rank = LABEL_NONE;
        voice->label.pid = pid ? pid : line->label.pid;
    }
    line->voices->latest_nccl = voice;
    return voice;
}

size_t voice_count(const struct voices *voices)
{
    return voices->by_key.count;
}

struct voice *voice_at(const struct voices *voices, size_t index)
{
    return voices->by_key.entries[index]->value;
}

static void free_voice(void *value)
{
    struct voice *voice = value;
    if (voice) {
        free(voice->traceback);
        process_free(voice->process);
    }
}

void voice_free_all(struct voices *voices)
{
    map_free(&voices->by_key, free_voice);
}

const char *voice_keep(struct voices *voices, struct voice *voice, struct span text)
{
    size_t size = text.length < VOICE_TEXT_LIMIT ? text.length : VOICE_TEXT_LIMIT;
    return spend(voices, size + 1) ? arena_copy(&voice->process->arena, text.start, size) : "";
}

struct event *voice_add_event(const struct line *line, struct voice *voice, enum event_kind kind,
                              bool important)
{
    /* A flood of warnings must leave room for the one at the end. */
    if (voice->events.count >= (important ? 2 : 1) * (size_t)VOICE_EVENT_LIMIT) {
        line->voices->overflowed = true;
        return NULL;
    }
    if (!spend(line->voices, sizeof(struct event)))
        return NULL;
    struct event *event = ARENA_NEW(&voice->process->arena, struct event);
    *event = (struct event){.kind = kind,
                            .message = "",
                            .first = line->position,
                            .last = line->position,
                            .count = 1,
                            .result = CODE_UNKNOWN};
    *LIST_ADD(&voice->process->arena, &voice->events) = event;
    return event;
}

void voice_add_frame(struct voices *voices, struct voice *voice, struct stack *stack,
                     struct span file, int64_t line, struct span function)
{
    if (stack->frames.count == VOICE_FRAME_LIMIT || !spend(voices, 2 * sizeof(struct frame))) {
        stack->partial = true;
        return;
    }
    *LIST_ADD(&voice->process->arena, &stack->frames) = (struct frame){
        .file = voice_keep(voices, voice, file),
        .line = (unsigned)line,
        .function = function.length ? voice_keep(voices, voice, function) : NULL,
    };
}

void voice_watch_after(struct voices *voices, struct event *event)
{
    if (event->tellings++ < TELLINGS_WATCHED)
        voices->follow = LINES_WATCHED;
}

void voice_note_suspect(const struct line *line)
{
    if (!line->voices->suspect[0])
        snprintf(line->voices->suspect, sizeof line->voices->suspect, "%s", line->text);
}

void voice_note_progress(struct progress *progress, int64_t position)
{
    size_t last = COUNT_OF(progress->lines) - 1;
    memmove(progress->lines, progress->lines + 1, last * sizeof *progress->lines);
    progress->lines[last] = position;
}

void voice_mark_outlived(struct voices *voices)
{
    for (size_t i = 0; i < voice_count(voices); i++) {
        const struct voice *voice = voice_at(voices, i);
        /* NCCL's signature is never on the application's lines. */
        const struct progress *progress = voice->host ? &voices->progress : &voice->progress;
        for (size_t n = 0; voice->file == voices->file && n < voice->events.count; n++)
            voice->events.items[n]->outlived = progress->lines[0] > voice->events.items[n]->last;
    }
    voices->progress = (struct progress){0};
}

void voice_set_fact(struct voices *voices, struct voice *voice, const char *key, const char *format,
                    ...)
{
    if (!voice || voice->process->facts.count >= VOICE_FACT_LIMIT)
        return;
    for (size_t i = 0; i < voice->process->facts.count; i++)
        if (strcmp(voice->process->facts.items[i].key, key) == 0)
            return;
    char value[VOICE_TEXT_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    if (spend(voices, strlen(key) + strlen(value) + 2 * sizeof(struct fact)))
        process_set_fact(voice->process, key, value);
}
