#include "decoder/read/log/label.h"

#include <string.h>

#include "decoder/read/log/match.h"

int label_rank(int64_t number)
{
    return number >= 0 && number < LABEL_RANK_LIMIT ? (int)number : LABEL_NONE;
}

static void set_place(struct label *label, struct span name)
{
    memset(label->place, 0, sizeof label->place);
    memcpy(label->place, name.start,
           name.length < LABEL_NAME_SIZE ? name.length : LABEL_NAME_SIZE - 1);
}

/* Ray and vLLM: "(Worker pid=12, ip=10.0.0.2)". The rank that vLLM may add is a local one. */
static const char *take_worker(const char *text, struct label *label)
{
    struct match match;
    const char *close = strchr(text, ')');
    if (!close || !match_find(text, "pid=%d", &match) || match.end > close)
        return NULL;
    label->pid = (uint32_t)match.number[0];
    if (match_start(match.end, ", ip=%s)", &match))
        set_place(label, match.text[0]);
    return close + 1;
}

static const char *take_bracket(const char *text, struct label *label)
{
    struct match match;
    if (match_start(text, "[rank%d]:", &match)) {
        label->rank = label_rank(match.number[0]);
    } else if (match_start(text, "[%d,%d]<std%s>", &match)) {
        label->task = label_rank(match.number[1]);
        match.end += *match.end == ':';
    } else if (match_start(text, "[%d]<std%s>:", &match)) {
        label->task = label_rank(match.number[0]);
    } else if (match_start(text, "[pod/%s/%s]", &match)) {
        set_place(label, match.text[0]);
    } else if (match_start(text + 1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_"),
                           "%d]:", &match)) {
        label->local_rank = label_rank(match.number[0]); /* torchrun --tee: "[default0]:" */
    } else {
        return NULL;
    }
    return match.end;
}

/* "node-3: " from pdsh and DeepSpeed, and "worker-1  | " from Docker Compose. A name needs a digit
 * or a dash, or every "error: " would be a host. */
static const char *take_host(const char *text, struct label *label)
{
    struct span name = {text, (int)strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.")};
    const char *after = text + name.length;
    struct match match;
    if (!match_start(after, ": ", &match) && !match_start(after, " | ", &match))
        return NULL;
    if (strcspn(text, "0123456789-") >= (size_t)name.length ||
        match_start(text, "nvidia-container-cli:", &match))
        return NULL;
    set_place(label, name);
    return match.end;
}

static const char *take_prefix(const char *text, struct label *label)
{
    struct match match;
    if (*text == '(')
        return take_worker(text, label);
    if (*text == '[')
        return take_bracket(text, label);
    if (match_start(text, "%d:", &match) && (*match.end == ' ' || !*match.end)) {
        label->task = label_rank(match.number[0]); /* srun --label */
        return match.end;
    }
    if (match_start(text, "%d-%d-%dT%d:", &match)) /* kubectl logs --timestamps */
        return strchrnul(text, ' ');
    return take_host(text, label);
}

const char *label_read(const char *line, struct label *label)
{
    enum {
        PREFIXES_MAX = 8
    };
    *label = LABEL_EMPTY;
    line += strspn(line, " ");
    const char *rest;
    for (int i = 0; i < PREFIXES_MAX && (rest = take_prefix(line, label)); i++)
        line = rest + strspn(rest, " ");
    /* Behind a prefix that is not known, such as a logger's, these two still say whose line it is.
     */
    struct match match;
    if (label->rank == LABEL_NONE && match_find(line, "[rank%d]:", &match))
        label->rank = label_rank(match.number[0]);
    if (!label->pid && (rest = strchr(line, '(')) && strncmp(rest, "(pid=", strlen("(pid=")) != 0)
        take_worker(rest, label);
    return line;
}
