#include "decoder/read/log/merge.h"

#include "decoder/base/text.h"
#include "decoder/model/log_facts.h"
#include "include/facts.h"

enum {
    USUAL_GPUS_PER_NODE = 8
};

struct audience {
    LIST(struct voice *) members;
};

struct merger {
    struct voices *voices;
    struct arena arena;
    LIST(struct voice *) of_nccl;
    struct audience audience;
    struct map task_owners;     /* the one process of a task, or the merger if it has several */
    struct map by_pid, by_rank; /* the heads of chains of the voices that are processes */
};

bool merge_quotes(const struct event *error, const struct event *warning)
{
    const char *quote = error->last_error;
    return quote && quote[0] && warning->kind == EVENT_WARNING && warning->message[0] &&
           (strstr(warning->message, quote) || strstr(quote, warning->message));
}

static bool has_trouble(const struct voice *voice)
{
    return voice->events.count > 0 || voice->ended || voice->timed_out;
}

static bool is_signed(const struct voice *voice)
{
    return voice->label.pid || voice->label.rank != LABEL_NONE ||
           voice->label.local_rank != LABEL_NONE;
}

static bool agree(int one, int other)
{
    return one == LABEL_NONE || other == LABEL_NONE || one == other;
}

/* Whether nothing in their labels sets two voices apart. */
static bool may_be_same(const struct voice *voice, const struct voice *target)
{
    const struct label *one = &voice->label;
    const struct label *other = &target->label;
    return !target->merged && voice != target && agree(one->task, other->task) &&
           agree(one->local_rank, other->local_rank) && agree(one->rank, other->rank) &&
           (!one->place[0] || !other->place[0] || strcmp(one->place, other->place) == 0);
}

static void copy_facts(struct voice *target, const struct voice *from, const char *prefix)
{
    for (size_t i = 0; i < from->process->facts.count; i++) {
        const struct fact *fact = &from->process->facts.items[i];
        if (text_starts_with(fact->key, prefix) &&
            target->process->facts.count < VOICE_FACT_LIMIT &&
            !process_fact(target->process, "%s", fact->key))
            process_set_fact(target->process, fact->key, fact->value);
    }
}

static void add_event(struct voice *target, struct event *event)
{
    if (target->events.count < 4 * VOICE_EVENT_LIMIT)
        *LIST_ADD(&target->process->arena, &target->events) = event;
}

static void index_rank(struct merger *merger, struct voice *voice)
{
    void **head = map_slot_number(&merger->by_rank, voice->label.rank);
    voice->same_rank = *head;
    *head = voice;
}

static struct voice *task_owner(const struct merger *merger, int task)
{
    void *owner = map_get_number(&merger->task_owners, task);
    return owner == merger ? NULL : owner;
}

static void index_process(struct merger *merger, struct voice *voice)
{
    if (voice->label.task != LABEL_NONE) {
        void **owner = map_slot_number(&merger->task_owners, voice->label.task);
        *owner = *owner ? (void *)merger : voice;
    }
    if (voice->label.pid) {
        void **head = map_slot_number(&merger->by_pid, voice->label.pid);
        voice->same_pid = *head;
        *head = voice;
    }
    if (voice->label.rank != LABEL_NONE)
        index_rank(merger, voice);
}

static void absorb(struct merger *merger, struct voice *target, struct voice *voice)
{
    for (size_t i = 0; i < voice->events.count; i++)
        add_event(target, voice->events.items[i]);
    copy_facts(target, voice, "");
    if (voice->ended && !target->ended) {
        target->ended = voice->ended;
        target->process->ending = voice->process->ending;
        target->process->status = voice->process->status;
    }
    target->latest_error = target->latest_error ? target->latest_error : voice->latest_error;
    target->timed_out = target->timed_out ? target->timed_out : voice->timed_out;
    target->last = voice->last > target->last ? voice->last : target->last;
    target->label.pid = target->label.pid ? target->label.pid : voice->label.pid;
    if (target->label.rank == LABEL_NONE && voice->label.rank != LABEL_NONE) {
        target->label.rank = voice->label.rank;
        index_rank(merger, target);
    }
    voice->merged = true;
}

/* Pods repeat pids and restarts repeat ranks, so of several the nearest in the log is taken. */
static struct voice *nearer(const struct voice *voice, struct voice *best, struct voice *other)
{
    if (!best)
        return other;
    bool best_before = best->first <= voice->last;
    if ((other->first <= voice->last) != best_before)
        return best_before ? best : other;
    return (other->first > best->first) == best_before ? other : best;
}

static struct voice *find_by_label(const struct merger *merger, const struct voice *voice)
{
    struct voice *best = NULL;
    struct voice *other = map_get_number(&merger->by_pid, voice->label.pid);
    struct voice unranked = *voice; /* its label may be a rank in another group than NCCL's */
    unranked.label.rank = LABEL_NONE;
    for (; other; other = other->same_pid)
        if (may_be_same(&unranked, other))
            best = nearer(voice, best, other);
    if (best)
        return best;
    for (other = map_get_number(&merger->by_rank, voice->label.rank); other;
         other = other->same_rank)
        if (may_be_same(voice, other) && !(voice->label.pid && other->label.pid))
            best = nearer(voice, best, other);
    return best;
}

/* Whether this is the application's report of what NCCL warned of in `target`. */
static bool echoes(const struct event *error, const struct voice *target)
{
    if (error->kind != EVENT_ERROR || error->clue.library != API_NCCL)
        return false;
    for (size_t i = 0; i < target->events.count; i++) {
        const struct event *warning = target->events.items[i];
        if (error->last_error
                ? merge_quotes(error, warning)
                : warning->kind == EVENT_WARNING && (warning->result == error->clue.code ||
                                                     strstr(warning->message, "Cuda failure")))
            return true;
    }
    return false;
}

/* Below NCCL_DEBUG=INFO, NCCL prints no rank: only the warning and the device are left to go by. */
static struct voice *find_by_warning(const struct merger *merger, const struct voice *voice)
{
    const struct label *label = &voice->label;
    int device =
        label->local_rank != LABEL_NONE ? label->local_rank : label->rank % USUAL_GPUS_PER_NODE;
    struct voice *best = NULL;
    struct voice *same_local_rank = NULL;
    size_t same_local_rank_count = 0;
    for (size_t i = 0; i < merger->of_nccl.count; i++) {
        struct voice *target = merger->of_nccl.items[i];
        if (!may_be_same(voice, target) || (label->pid && target->label.pid))
            continue;
        if (label->local_rank != LABEL_NONE && label->local_rank == target->label.local_rank) {
            same_local_rank = target;
            same_local_rank_count++;
        }
        for (size_t n = 0; n < voice->events.count; n++) {
            if (!echoes(voice->events.items[n], target))
                continue;
            if (target->device == device)
                return target;
            best = best ? best : target;
        }
    }
    return same_local_rank_count == 1 ? same_local_rank : best;
}

static void merge_signed(struct merger *merger, struct voice *voice)
{
    struct voice *target = find_by_label(merger, voice);
    if (!target && (has_trouble(voice) || voice->label.local_rank != LABEL_NONE))
        target = find_by_warning(merger, voice);
    if (target)
        absorb(merger, target, voice);
    else
        index_process(merger, voice);
}

/* The processes that an unsigned voice may speak of: those in its own log, or if that has none,
 * as with dmesg or a separate stderr, those in the others. */
static struct audience *find_audience(struct merger *merger, const struct voice *voice)
{
    enum reach {
        OWN_LOG,
        ANY_LOG,
        ANYONE
    };
    struct audience *audience = &merger->audience;
    audience->members.count = 0;
    if (task_owner(merger, voice->label.task))
        *LIST_ADD(&merger->arena, &audience->members) = task_owner(merger, voice->label.task);
    for (enum reach reach = OWN_LOG; reach <= ANYONE && audience->members.count == 0; reach++) {
        for (size_t i = 0; i < voice_count(merger->voices); i++) {
            struct voice *target = voice_at(merger->voices, i);
            bool is_process = target->host || is_signed(target) ||
                              (reach == ANYONE && has_trouble(target) && !has_trouble(voice));
            if ((reach != OWN_LOG || target->file == voice->file) && is_process &&
                may_be_same(voice, target))
                *LIST_ADD(&merger->arena, &audience->members) = target;
        }
    }
    return audience;
}

static bool tells_same_error(const struct event *error, const struct voice *target)
{
    for (size_t i = 0; i < target->events.count; i++) {
        const struct event *other = target->events.items[i];
        if (other->kind == EVENT_ERROR && error->clue.library &&
            other->clue.library == error->clue.library && other->clue.code == error->clue.code)
            return true;
    }
    return false;
}

/* Gives an error to each process whose warning it quotes. False if it tells of none of them. */
static bool hand_out(const struct audience *audience, struct event *error)
{
    bool placed = false;
    for (size_t i = 0; i < audience->members.count; i++) {
        struct voice *target = audience->members.items[i];
        if (tells_same_error(error, target)) {
            placed = true;
        } else if (echoes(error, target)) {
            add_event(target, error);
            target->latest_error = error;
            placed = true;
        }
    }
    return placed;
}

/* Lines with no pid or rank may be of one process, of several at once, or of their launcher. */
static void merge_unsigned(struct merger *merger, struct voice *voice)
{
    static const char *const shared[] = {"gpu.",         "driver.",         FACT_ENV_PREFIX,
                                         LOG_XID_PREFIX, LOG_OUT_OF_MEMORY, LOG_DEVICE_ASSERT};
    struct audience *audience = find_audience(merger, voice);
    struct voice *only = audience->members.count == 1 ? audience->members.items[0] : NULL;
    if (only && only->host && !merger->voices->under_torchrun) {
        absorb(merger, only, voice);
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < voice->events.count; i++)
        if (!hand_out(audience, voice->events.items[i]))
            voice->events.items[kept++] = voice->events.items[i];
    voice->events.count = kept;
    for (size_t i = 0; i < audience->members.count; i++) {
        struct voice *target = audience->members.items[i];
        for (size_t n = 0; n < COUNT_OF(shared); n++)
            copy_facts(target, voice, shared[n]);
        if (target->ended || target->timed_out || target->latest_error)
            voice->ended = 0; /* the launcher's own end follows from that */
    }
    if (only && only->ended && voice->events.count > 0 && !only->latest_error)
        absorb(merger, only, voice); /* the one that torchrun names is the one that raised */
    voice->merged |= audience->members.count > 0 && !has_trouble(voice);
}

/* Only rank 0 prints NCCL's version. It holds for the rest unless the logs show two. */
static void share_fact(struct voices *voices, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; i < voice_count(voices); i++) {
        const char *other = process_fact(voice_at(voices, i)->process, "%s", key);
        if (value && other && strcmp(value, other) != 0)
            return;
        value = other ? other : value;
    }
    for (size_t i = 0; value && i < voice_count(voices); i++)
        process_set_fact(voice_at(voices, i)->process, key, value);
}

/* Where Slurm or mpirun started each process itself, a task's number is its rank. */
static void rank_by_task(const struct merger *merger)
{
    if (merger->voices->under_torchrun || merger->by_rank.count > 0)
        return;
    for (size_t i = 0; i < merger->task_owners.count; i++)
        if (merger->task_owners.entries[i]->value == merger)
            return;
    for (size_t i = 0; i < voice_count(merger->voices); i++) {
        struct voice *voice = voice_at(merger->voices, i);
        if (voice->host || voice->events.count > 0)
            voice->label.rank = voice->label.task;
    }
}

void merge_voices(struct voices *voices)
{
    struct merger merger = {.voices = voices};
    share_fact(voices, FACT_NCCL_VERSION);
    share_fact(voices, FACT_NCCL_CUDA_VERSION);
    share_fact(voices, FACT_RCCL_VERSION);
    for (size_t i = 0; i < voice_count(voices); i++) {
        struct voice *voice = voice_at(voices, i);
        if (!voice->host)
            continue;
        if (voice->process->ranks.count > 0)
            voice->label.rank = voice->process->ranks.items[0];
        *LIST_ADD(&merger.arena, &merger.of_nccl) = voice;
        index_process(&merger, voice);
    }
    /* Those with a pid go first: they are exact, and may bring the rank that the next ones need. */
    for (int with_pid = 1; with_pid >= 0; with_pid--) {
        for (size_t i = 0; i < voice_count(voices); i++) {
            struct voice *voice = voice_at(voices, i);
            if (!voice->host && is_signed(voice) && (voice->label.pid != 0) == with_pid)
                merge_signed(&merger, voice);
        }
    }
    for (size_t i = 0; i < voice_count(voices); i++) {
        struct voice *voice = voice_at(voices, i);
        if (!voice->host && !is_signed(voice))
            merge_unsigned(&merger, voice);
    }
    rank_by_task(&merger);
    map_free(&merger.task_owners, NULL);
    map_free(&merger.by_pid, NULL);
    map_free(&merger.by_rank, NULL);
    arena_free(&merger.arena);
}
