/* One call, as a trace or a log shows it. All text is untrusted: render/ escapes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "decoder/base/arena.h"
#include "include/api.h"

struct module {
    const char *path;
    const char *name;     /* the last part of the path */
    const char *build_id; /* hex, or "" */
};

struct frame {
    const char *function; /* NULL if unknown; demangled once symbolized */
    const char *file;     /* NULL if unknown */
    unsigned line;
    const struct module *module; /* NULL for Python and for generated code */
    uint64_t address;            /* the return address, in the module's file */
    bool inlined;                /* into the next frame */
};

/* Innermost first. The first frame is the caller of the traced function. */
struct stack {
    LIST(struct frame) frames;
    bool partial; /* its outer frames are missing */
    bool symbolized;
};

struct parameter {
    const char *name; /* "poolProps.location.id" */
    const char *type; /* the enum or flag set, or "" */
    enum api_kind kind;
    enum api_role role;
    unsigned size;
    bool output;
};

struct function {
    const char *name;   /* as source code spells it: cuMemAlloc */
    const char *symbol; /* the exact variant: cuMemAlloc_v2 */
    enum api_library library;
    enum api_result result;
    enum api_action action;
    unsigned flags;
    LIST(struct parameter) parameters; /* inputs, then outputs */
    bool unnamed; /* a log did not name it: `name` is a phrase, such as "a CUDA call" */
    bool guessed; /* named from the source of another release than the log's */
};

struct value {
    const struct parameter *parameter;
    uint64_t number;             /* sign-extended if signed; a kernel's handle */
    const char *text;            /* a string, or a kernel's name; NULL if there is none */
    const struct module *module; /* where a kernel's code is, if known */
};

/* A function and the stack it was called from. Calls share these. */
struct site {
    const struct function *function;
    struct stack *stack; /* NULL if none was stored */
    unsigned door;       /* enum trace_door; 0 from a log */
};

enum call_state {
    CALL_RETURNED,
    CALL_IN_FLIGHT,
    CALL_UNWOUND,
    CALL_RESULT_LOST, /* it ended in a part of the trace that is gone */
};

struct call {
    const struct site *site;
    struct stack *python;      /* NULL if none */
    LIST(struct value) values; /* those that could be read */
    enum call_state state;
    int64_t code;
    bool failed; /* "not ready" and "in progress" are not failures */
    bool injected;
    bool timed; /* if not, time_ns is that of the thread's last clock reading */
    uint32_t thread, tid;
    uint64_t ordinal; /* among its thread's calls */
    uint64_t repeat;  /* how many identical calls this stands for; at least 1 */
    uint64_t alike;   /* in a history: later calls of its site and result that are left out */
    int64_t time_ns;  /* Unix time, by its own node's clock */
    int64_t duration_ns;
    unsigned depth;
    LIST(const struct site *) enclosing; /* outermost first; known for failures and milestones */
    const char *message;                 /* the library's own words, or NULL */
};

const struct value *call_value(const struct call *call, const char *name);  /* or NULL */
const struct value *call_role(const struct call *call, enum api_role role); /* or NULL */

/* For qsort, on calls: by time, then by thread and ordinal. */
int call_compare_times(const void *one, const void *other);

/* How much of its message gives a reason. The driver ends each with a line that restates the code.
 */
size_t call_reason_length(const struct call *call);
