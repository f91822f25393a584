/* The tables behind names.h, which tools/api/ generates. Text is an offset in names_strings. */
#pragma once

#include "include/api.h"

/* Of an enum or a flag set. Where two have one value, the first is the name to show. */
struct names_member {
    uint32_t name;
    uint32_t value;
};

struct names_type {
    uint32_t name;
    uint32_t first_member, member_count;
};

/* A code has a row for each of its names and wordings, the current one first. */
struct names_status {
    enum api_library library;
    int32_t code;
    uint32_t name, text;
};

struct names_function {
    uint32_t name;
};

/* Types and functions are sorted by name. */
extern const char names_strings[];
extern const struct names_member names_members[];
extern const struct names_type names_types[];
extern const struct names_status names_statuses[];
extern const struct names_function names_functions[];
extern const size_t names_type_count, names_status_count, names_function_count;
