#include "decoder/render/checkup.h"

#include "decoder/base/escape.h"
#include "decoder/base/human.h"
#include "include/facts.h"

enum {
    SCHEMA = 1,
    PAGE_WIDTH = 100,
    LABEL_WIDTH = 19,
};

static const struct {
    const char *label, *json;
} results[] = {
    [CHECKUP_OK] = {"ok", "ok"},
    [CHECKUP_WARNING] = {"WARNING", "warning"},
    [CHECKUP_UNKNOWN] = {"could not check", "unknown"},
};

/* Prints the text beside its label, wrapped at spaces. */
static void print_row(FILE *out, const char *label, const char *lead, const char *untrusted)
{
    struct text escaped = {0};
    escape_add(&escaped, untrusted);
    fprintf(out, "  %-*s%s", LABEL_WIDTH - 2, label, lead);
    int margin = LABEL_WIDTH + (int)strlen(lead);
    size_t column = (size_t)margin;
    for (const char *word = text_get(&escaped); *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        size_t width = escape_width(word, size);
        if (column > (size_t)margin && column + 1 + width > PAGE_WIDTH) {
            fprintf(out, "\n%*s", margin, "");
            column = (size_t)margin;
        }
        bool follows = column > (size_t)margin;
        fprintf(out, "%s%.*s", follows ? " " : "", (int)size, word);
        column += follows + width;
        word += size;
    }
    fputc('\n', out);
    text_free(&escaped);
}

static void add_fix(struct text *text, const struct fix *fix)
{
    if (fix->who)
        text_add_format(text, "%s: ", fix->who);
    text_add(text, fix->action);
    if (fix->cost)
        text_add_format(text, " (%s)", fix->cost);
}

static void print_snippet(FILE *out, const char *snippet)
{
    struct text line = {0};
    struct text escaped = {0};
    while (*snippet) {
        size_t size = strcspn(snippet, "\n");
        text_truncate(&line, 0);
        text_truncate(&escaped, 0);
        text_add_bytes(&line, snippet, size);
        escape_add(&escaped, text_get(&line));
        fprintf(out, "%*s       %s\n", LABEL_WIDTH, "", text_get(&escaped));
        snippet += size + (snippet[size] != '\0');
    }
    text_free(&line);
    text_free(&escaped);
}

static void print_line(FILE *out, const struct checkup_line *line)
{
    const struct finding *finding = &line->finding;
    print_row(out, results[line->result].label, "", finding->summary);
    if (line->result != CHECKUP_WARNING)
        return;
    if (finding->why)
        print_row(out, "", "Why: ", finding->why);
    struct text text = {0};
    for (size_t i = 0; i < finding->evidence.count; i++) {
        text_separate(&text, " · ");
        text_add(&text, finding->evidence.items[i]);
    }
    if (text.length > 0)
        print_row(out, "", "Seen: ", text_get(&text));
    for (size_t i = 0; i < finding->fixes.count; i++) {
        text_truncate(&text, 0);
        add_fix(&text, &finding->fixes.items[i]);
        print_row(out, "", "Fix: ", text_get(&text));
        if (finding->fixes.items[i].snippet)
            print_snippet(out, finding->fixes.items[i].snippet);
    }
    if (finding->check)
        print_row(out, "", "Check: ", finding->check);
    text_free(&text);
}

static const char *node_of(const struct checkup *checkup)
{
    const char *node = process_fact(checkup->host, FACT_NODE);
    return node ? node : process_fact(checkup->host, FACT_HOST);
}

void render_checkup_text(FILE *out, const struct checkup *checkup)
{
    const char *heading = NULL;
    for (size_t i = 0; i < checkup->lines.count; i++) {
        const struct checkup_line *line = &checkup->lines.items[i];
        if (!text_same(line->heading, heading))
            fprintf(out, "%s%s\n", heading ? "\n" : "", line->heading);
        heading = line->heading;
        print_line(out, line);
    }
    struct text total = {0};
    escape_add(&total, node_of(checkup) ? node_of(checkup) : "This host");
    text_add(&total, ": ");
    human_add_count(&total, checkup->counts[CHECKUP_WARNING], "warning");
    fprintf(out, "\n%s, %zu ok, %zu could not be checked\n", text_get(&total),
            checkup->counts[CHECKUP_OK], checkup->counts[CHECKUP_UNKNOWN]);
    text_free(&total);
}

static json_t *line_json(const struct checkup_line *line)
{
    const struct finding *finding = &line->finding;
    json_t *evidence = json_array();
    for (size_t i = 0; i < finding->evidence.count; i++)
        json_array_append_new(evidence, escape_json(finding->evidence.items[i]));
    json_t *fixes = json_array();
    struct text text = {0};
    for (size_t i = 0; i < finding->fixes.count; i++) {
        text_truncate(&text, 0);
        add_fix(&text, &finding->fixes.items[i]);
        if (finding->fixes.items[i].snippet)
            text_add_format(&text, "\n%s", finding->fixes.items[i].snippet);
        json_array_append_new(fixes, escape_json(text_get(&text)));
    }
    text_free(&text);
    return json_pack("{ss ss so so so so}", "rule", finding->rule, "result",
                     results[line->result].json, "summary", escape_json(finding->summary), "why",
                     escape_json(finding->why), "evidence", evidence, "fixes", fixes);
}

json_t *render_checkup_json(const struct checkup *checkup)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < checkup->lines.count; i++)
        json_array_append_new(checks, line_json(&checkup->lines.items[i]));
    json_t *facts = json_object();
    for (size_t i = 0; i < checkup->host->facts.count; i++) {
        const struct fact *fact = &checkup->host->facts.items[i];
        json_t *key = escape_json(fact->key);
        if (fact->value && *fact->value)
            json_object_set_new(facts, json_string_value(key), escape_json(fact->value));
        json_decref(key);
    }
    const char *root = checkup->host->path;
    enum checkup_result worst = checkup->counts[CHECKUP_WARNING] ? CHECKUP_WARNING : CHECKUP_OK;
    return json_pack("{si s{ss so so} ss so so}", "schema", SCHEMA, "doctor", "version",
                     TRACEDUMP_VERSION, "node", escape_json(node_of(checkup)), "root",
                     escape_json(*root ? root : "/"), "status", results[worst].json, "checks",
                     checks, "facts", facts);
}
