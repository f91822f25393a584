/*
 * A voice is all the lines that are signed in one way. One process has several: NCCL signs with
 * host and pid, PyTorch with the rank, and a launcher with the pid. merge.c joins them once every
 * log has been read, because the lines of stdout and stderr come in no fixed order.
 */
#pragma once

#include "decoder/base/map.h"
#include "decoder/model/process.h"
#include "decoder/read/log/label.h"
#include "decoder/read/log/match.h"

/* These bound the memory that any log takes. */
enum {
    VOICE_LIMIT = 32768,
    VOICE_BYTES_LIMIT = 64 << 20, /* of text and events, over all voices */
    VOICE_EVENT_LIMIT = 24,
    VOICE_FACT_LIMIT = 128,
    VOICE_FRAME_LIMIT = 48,
    VOICE_TEXT_LIMIT = 1000,
};

enum {
    CODE_UNKNOWN = -1,
    CODE_OUT_OF_MEMORY = 2,
};

/* An error of a library, as far as a line tells it. */
struct clue {
    enum api_library library; /* 0 if there is none */
    int64_t code;
    const char *function; /* or NULL */
};

enum event_kind {
    EVENT_WARNING,   /* NCCL WARN, with the lines of NCCL's stack that followed it */
    EVENT_BACKTRACE, /* such lines without a warning */
    EVENT_ERROR,     /* an exception, or the application's report of a GPU error */
};

/* Repeats are one event. */
struct event {
    enum event_kind kind;
    const char *message;
    uint32_t tid;
    int64_t first, last; /* positions */
    uint64_t count;
    struct stack stack; /* NCCL's, or Python's for an error */
    unsigned tellings;
    bool outlived; /* the job went on with its work afterwards */

    /* NCCL's */
    int64_t result;   /* what its functions returned, or CODE_UNKNOWN */
    bool on_helper;   /* the stack ended on one of its own threads */
    bool stack_ended; /* later lines of a stack are another's */
    bool claimed;     /* an exception has quoted it */

    /* The application's */
    struct clue clue;
    const char *last_error;     /* NCCL's latest warning, as the exception quotes it */
    struct clue beneath;        /* the call inside NCCL, where the tracer named it */
    const char *beneath_caller; /* NCCL's function that made it, or that made `clue` */
    bool raised;
};

/* The positions of the latest lines that showed work being done, oldest first. One is not enough:
 * a progress bar prints itself once more on the way out. */
struct progress {
    int64_t lines[3];
};

struct voice {
    struct process *process; /* gathers the facts and the ending; its arena holds the rest */
    struct label label;
    const char *host; /* set if NCCL signed */
    int device;       /* of NCCL's latest line, or LABEL_NONE */
    unsigned file;
    int64_t first, last; /* positions */
    LIST(struct event *) events;
    struct progress progress;

    bool chatty; /* NCCL_DEBUG is INFO */
    bool is_rccl;
    unsigned stalls;
    uint64_t ranked_devices;                       /* a bit for each device that has its rank */
    const char *init_function;                     /* from the latest "Init START" */
    int64_t init_began, init_completed, destroyed; /* positions, or 0 */
    int64_t ended, timed_out; /* where a launcher or the watchdog said so, or 0 */

    /* Text that runs over several lines. */
    struct frame_text *traceback; /* a ring of VOICE_FRAME_LIMIT, on the heap */
    size_t traceback_depth;
    bool in_traceback;
    struct event *latest_error;
    int last_error_column; /* 1 + where "Last error:" stood on the line before, or 0 */
    unsigned gpu;          /* of nvidia-smi's latest row */

    struct voice *same_pid, *same_rank; /* merge.c's chains */
    bool merged;                        /* into another voice, or dropped */
};

struct voices {
    struct map by_key;
    struct voice *latest_nccl;
    int64_t lines_heard;
    size_t bytes;
    bool overflowed; /* a limit was reached */

    const char *path; /* of the log being read */
    unsigned file;
    unsigned follow;          /* how many more lines to read whether or not they hold a keyword */
    struct progress progress; /* in this log, whoever made it */
    unsigned open_tracebacks;
    int summary_rank, summary_local_rank; /* of the process that torchrun is describing */
    bool under_torchrun;
    char suspect[VOICE_TEXT_LIMIT]; /* the first line that may be a GPU error in unknown words */
};

/* One clean line. Positions grow through all the logs, in the order given. */
struct line {
    struct voices *voices;
    const char *text; /* after the prefixes */
    struct label label;
    int64_t position;
};

/* These two return NULL past the limits. */
struct voice *voice_of_label(const struct line *line, const struct label *label);
struct voice *voice_of_nccl(const struct line *line, struct span host, uint32_t pid);
/* The line's voice if it has been heard before, or NULL. */
struct voice *voice_if_known(const struct line *line);

size_t voice_count(const struct voices *voices);
struct voice *voice_at(const struct voices *voices, size_t index);
void voice_free_all(struct voices *voices);

/* A copy, cut to VOICE_TEXT_LIMIT; "" past the limits. */
const char *voice_keep(struct voices *voices, struct voice *voice, struct span text);
/* NULL past the limits, which are higher for an event that may have ended the process. */
struct event *voice_add_event(const struct line *line, struct voice *voice, enum event_kind kind,
                              bool important);
void voice_add_frame(struct voices *voices, struct voice *voice, struct stack *stack,
                     struct span file, int64_t line, struct span function);
/* Has the lines after an event read, for signs that the job carried on. */
void voice_watch_after(struct voices *voices, struct event *event);
void voice_note_suspect(const struct line *line);
void voice_note_progress(struct progress *progress, int64_t position);
/* Call at the end of each log. */
void voice_mark_outlived(struct voices *voices);
/* Keeps the first value. Does nothing if `voice` is NULL. */
void voice_set_fact(struct voices *voices, struct voice *voice, const char *key, const char *format,
                    ...) __attribute__((format(printf, 4, 5)));

static inline struct span span_of(const char *text)
{
    return (struct span){text, (int)strlen(text)};
}
