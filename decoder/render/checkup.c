#include "decoder/render/checkup.h"

#include "decoder/base/escape.h"
#include "decoder/base/human.h"
#include "decoder/render/finding.h"
#include "include/facts.h"

enum {
    SCHEMA = 1,
    RESULT_COLUMN = 2,
    SUMMARY_COLUMN = 19,
    DETAIL_COLUMN = 26,
    SNIPPET_COLUMN = 30,
};

static const struct {
    const char *label, *json;
    enum style style;
} results[] = {
    [CHECKUP_OK] = {"ok", "ok", STYLE_GREEN},
    [CHECKUP_WARNING] = {"WARNING", "warning", STYLE_YELLOW},
    [CHECKUP_UNKNOWN] = {"could not check", "unknown", STYLE_DIM},
};

static void print_detail(struct page *page, const char *label, const char *words)
{
    if (!words)
        return;
    page_move_to(page, SUMMARY_COLUMN);
    page_put(page, STYLE_BOLD, label);
    page_move_to(page, DETAIL_COLUMN);
    page_wrap(page, STYLE_PLAIN, DETAIL_COLUMN, words);
    page_end_line(page);
}

static void print_line(struct page *page, const struct checkup_line *line)
{
    const struct finding *finding = &line->finding;
    page_move_to(page, RESULT_COLUMN);
    page_put(page, results[line->result].style, results[line->result].label);
    page_move_to(page, SUMMARY_COLUMN);
    page_wrap(page, STYLE_PLAIN, SUMMARY_COLUMN, finding->summary);
    page_end_line(page);
    if (line->result != CHECKUP_WARNING)
        return;
    print_detail(page, "Why", finding->why);
    struct text text = {0};
    for (size_t i = 0; i < finding->evidence.count; i++) {
        text_separate(&text, " · ");
        text_add(&text, finding->evidence.items[i]);
    }
    print_detail(page, "Seen", text.data);
    for (size_t i = 0; i < finding->fixes.count; i++) {
        const struct fix *fix = &finding->fixes.items[i];
        text_truncate(&text, 0);
        render_fix(&text, fix);
        print_detail(page, "Fix", text_get(&text));
        if (fix->snippet)
            render_lines(page, SNIPPET_COLUMN, fix->snippet, false);
    }
    print_detail(page, "Check", finding->check);
    text_free(&text);
}

static const char *node_of(const struct checkup *checkup)
{
    const char *node = process_fact(checkup->host, FACT_NODE);
    return node ? node : process_fact(checkup->host, FACT_HOST);
}

void render_checkup_text(struct page *page, const struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->lines.count; i++) {
        const struct checkup_line *line = &checkup->lines.items[i];
        if (i == 0 || line[-1].heading != line->heading) {
            page_put(page, STYLE_BOLD, line->heading);
            page_end_line(page);
        }
        print_line(page, line);
        if (i + 1 == checkup->lines.count || line[1].heading != line->heading)
            page_end_line(page);
    }
    struct text total = {0};
    text_add_format(&total, "%s: ", node_of(checkup) ? node_of(checkup) : "This host");
    human_add_count(&total, checkup->counts[CHECKUP_WARNING], "warning");
    text_add_format(&total, ", %zu ok, %zu could not be checked", checkup->counts[CHECKUP_OK],
                    checkup->counts[CHECKUP_UNKNOWN]);
    page_put(page, STYLE_BOLD, text_get(&total));
    page_end_line(page);
    text_free(&total);
}

static json_t *line_json(const struct checkup_line *line)
{
    const struct finding *finding = &line->finding;
    json_t *evidence = json_array();
    for (size_t i = 0; i < finding->evidence.count; i++)
        json_array_append_new(evidence, escape_json(finding->evidence.items[i]));
    return json_pack("{ss ss so so so so}", "rule", finding->rule, "result",
                     results[line->result].json, "summary", escape_json(finding->summary), "why",
                     escape_json(finding->why), "evidence", evidence, "fixes",
                     render_fixes_json(finding));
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
