#include "decoder/read/log/clue.h"

#include <ctype.h>

#include "decoder/base/text.h"
#include "decoder/model/names.h"
#include "decoder/model/names_table.h"

enum {
    WORDS_MIN = 5,
};

/* What frameworks say in place of the library's words. */
static const struct {
    const char *phrase;
    struct clue clue;
} paraphrases[] = {
    {"CUDA out of memory", {API_RUNTIME, 2, "cudaMalloc"}},
    {"HIP out of memory", {API_HIP, 2, "hipMalloc"}},
    {"OutOfMemoryError: Out of memory allocating", {API_RUNTIME, 2, "cudaMalloc"}},
    {"RESOURCE_EXHAUSTED: Out of memory", {API_DRIVER, 2, NULL}},
    {"RESOURCE_EXHAUSTED: Failed to allocate", {API_DRIVER, 2, NULL}},
    {"CUDA driver initialization failed", {API_RUNTIME, 3, "cudaGetDeviceCount"}},
    {"Found no NVIDIA driver on your system", {API_RUNTIME, 35, "cudaGetDeviceCount"}},
    {"The NVIDIA driver on your system is too old", {API_RUNTIME, 35, "cudaGetDeviceCount"}},
    {"No CUDA GPUs are available", {API_RUNTIME, 100, "cudaGetDeviceCount"}},
    {"No HIP GPUs are available", {API_HIP, 100, "hipGetDeviceCount"}},
    {"no ROCm-capable device is detected", {API_HIP, 100, NULL}},
    {"CUDA unknown error - this may be due to", {API_RUNTIME, 999, "cudaGetDeviceCount"}},
    {"Memory access fault by GPU", {API_HIP, 700, NULL}},
    {"Failed to initialize NVML: Unknown Error", {API_NVML, 999, "nvmlInit"}},
    {"Failed to initialize NVML: Driver/library version mismatch", {API_NVML, 18, "nvmlInit"}},
    {"pidfd_getfd: Operation not permitted", {API_VERBS, 1, "pidfd_getfd"}},
};

/* NCCL has added advice to these from release to release, and the start has stayed. */
static const char *const nccl_words[] = {
    [1] = "unhandled cuda error", [2] = "unhandled system error", [3] = "internal error",
    [4] = "invalid argument",     [5] = "invalid usage",          [6] = "remote process exited",
};

static bool is_set_off(const char *text, const char *words)
{
    static const char *const leads[] = {"error", "returned", "failure"};
    while (words > text && words[-1] == ' ')
        words--;
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        size_t size = strlen(leads[i]);
        if ((size_t)(words - text) >= size && memcmp(words - size, leads[i], size) == 0)
            return true;
    }
    return words == text || strchr(":'\"(),=", words[-1]) || isdigit((unsigned char)words[-1]);
}

int64_t clue_code_in(enum api_library library, const char *text)
{
    int64_t found = CODE_UNKNOWN;
    size_t longest = WORDS_MIN;
    for (size_t i = 0; i < names_status_count; i++) {
        const struct names_status *status = &names_statuses[i];
        if (status->library != library || status->code <= 0)
            continue;
        const char *words = library == API_NCCL && (size_t)status->code < COUNT_OF(nccl_words)
                                ? nccl_words[status->code]
                                : names_strings + status->text;
        const char *at = strlen(words) > longest ? strstr(text, words) : NULL;
        if (at && is_set_off(text, at)) {
            longest = strlen(words);
            found = status->code;
        }
    }
    return found;
}

static bool has_prefix(const char *name, const char *prefix)
{
    return text_starts_with(name, prefix) && isupper((unsigned char)name[strlen(prefix)]);
}

enum api_library clue_library_of(const char *function)
{
    return has_prefix(function, "cuda")   ? API_RUNTIME
           : has_prefix(function, "cu")   ? API_DRIVER
           : has_prefix(function, "hip")  ? API_HIP
           : has_prefix(function, "nccl") ? API_NCCL
           : has_prefix(function, "nvml") ? API_NVML
                                          : API_VERBS;
}

static bool read_code_name(const char *name, struct clue *clue)
{
    static const char *const cupy_names[] = {
        [1] = "NCCL_ERROR_UNHANDLED_CUDA_ERROR", [2] = "NCCL_ERROR_SYSTEM_ERROR",
        [3] = "NCCL_ERROR_INTERNAL_ERROR",       [4] = "NCCL_ERROR_INVALID_ARGUMENT",
        [5] = "NCCL_ERROR_INVALID_USAGE",        [6] = "NCCL_ERROR_REMOTE_ERROR",
    };
    for (size_t code = 1; *name == 'N' && code < COUNT_OF(cupy_names); code++) {
        if (strcmp(name, cupy_names[code]) == 0) {
            *clue = (struct clue){API_NCCL, (int64_t)code, NULL};
            return true;
        }
    }
    enum api_library library = text_starts_with(name, "CUDA_ERROR_")   ? API_DRIVER
                               : text_starts_with(name, "NVML_ERROR_") ? API_NVML
                                                                       : clue_library_of(name);
    int64_t code;
    if (library == API_VERBS || !names_find_code(library, name, &code) || code == 0 ||
        api_is_pending(library, API_POLLS, code))
        return false;
    *clue = (struct clue){library, code, NULL};
    return true;
}

/* Finds the first error's name and the first function's name among the words. */
static struct clue read_names(const char *text, char function[CLUE_NAME_SIZE])
{
    struct clue clue = {0};
    function[0] = '\0';
    while (*text) {
        struct span word = match_word(text);
        text += word.length ? word.length : 1;
        if (word.length < WORDS_MIN || word.length >= CLUE_NAME_SIZE ||
            !strchr("chnCN", *word.start))
            continue;
        char name[CLUE_NAME_SIZE] = {0};
        memcpy(name, word.start, word.length);
        if (!clue.library && read_code_name(name, &clue))
            continue;
        if (!function[0] && clue_library_of(name) != API_VERBS && !strstr(name, "GetError") &&
            names_is_function(name))
            memcpy(function, name, sizeof name);
    }
    return clue;
}

/* Which library a line speaks of, for words that several of them use. */
static enum api_library library_in(const char *text, const char *function)
{
    static const char *const nccl[] = {"NCCL error",     "NCCL Error",   "NCCL failure",
                                       "NCCL operation", "Failed, NCCL", NULL};
    static const char *const hip[] = {"HIP error", "HIP Error", "HIP failure", "[HIP]", NULL};
    static const char *const driver[] = {"CUDA driver error", "[CUDA]", NULL};
    if (match_any(text, nccl))
        return API_NCCL;
    if (function[0])
        return clue_library_of(function);
    if (match_any(text, hip))
        return API_HIP;
    if (match_any(text, driver))
        return API_DRIVER;
    if (strstr(text, "GPUassert: ")) /* a checking macro that many programs have copied */
        return API_RUNTIME;
    const char *cuda = strcasestr(text, "cuda ");
    return cuda && (strcasestr(cuda, "error") || strcasestr(cuda, "fail")) ? API_RUNTIME : 0;
}

struct clue clue_in_line(const char *text, char name[CLUE_NAME_SIZE])
{
    for (size_t i = 0; i < COUNT_OF(paraphrases); i++)
        if (strstr(text, paraphrases[i].phrase))
            return paraphrases[i].clue;
    struct clue clue = read_names(text, name);
    if (!clue.library) {
        enum api_library library = library_in(text, name);
        int64_t code = library ? clue_code_in(library, text) : CODE_UNKNOWN;
        bool is_cut_short = library == API_NCCL && strstr(text, "Error: NCCL error");
        if ((code == CODE_UNKNOWN && !is_cut_short) || api_is_pending(library, API_POLLS, code))
            return (struct clue){0};
        clue = (struct clue){library, code, NULL};
    }
    if (name[0] && clue_library_of(name) == clue.library)
        clue.function = name;
    return clue;
}
