#include "decoder/render/stats.h"

#include "decoder/base/escape.h"
#include "decoder/base/human.h"

enum {
    CELL_WIDTH = 12
};

static void put_cell(struct page *page, enum style style, size_t index, const char *cell)
{
    size_t width = escape_width(cell, strlen(cell));
    page_put(page, STYLE_PLAIN, " ");
    page_move_to(page, (index + 1) * CELL_WIDTH - (width < CELL_WIDTH ? width : CELL_WIDTH));
    page_put(page, style, cell);
}

static void put_quantity(struct page *page, enum style style, size_t index, bool known,
                         void (*add)(struct text *, uint64_t), uint64_t quantity)
{
    struct text text = {0};
    if (known)
        add(&text, quantity);
    put_cell(page, style, index, known ? text_get(&text) : "-");
    text_free(&text);
}

static void print_row(struct page *page, enum style style, const struct function_stats *row)
{
    bool timed = row->timed_calls > 0;
    put_quantity(page, style, 0, true, human_add_number, row->calls);
    put_quantity(page, row->failures ? STYLE_RED : style, 1, true, human_add_number, row->failures);
    put_quantity(page, style, 2, timed, human_add_duration, row->total_ns);
    put_quantity(page, style, 3, timed, human_add_duration,
                 timed ? row->total_ns / row->timed_calls : 0);
    put_quantity(page, style, 4, timed, human_add_duration, row->longest_ns);
    page_put(page, STYLE_PLAIN, "  ");
    page_put(page, style, row->function);
    page_end_line(page);
}

void render_stats_text(struct page *page, const struct stats *stats)
{
    static const char *const headings[] = {"calls", "failures", "time", "mean", "longest"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        put_cell(page, STYLE_BOLD, i, headings[i]);
    page_put(page, STYLE_BOLD, "  function");
    page_end_line(page);

    /* The total has no time: a call's includes that of the calls inside it. */
    struct function_stats total = {.function = "total"};
    for (size_t i = 0; i < stats->functions.count; i++) {
        const struct function_stats *row = stats->functions.items[i];
        print_row(page, STYLE_PLAIN, row);
        total.calls += row->calls;
        total.failures += row->failures;
    }
    print_row(page, STYLE_BOLD, &total);
    if (stats->lost) {
        struct text text = {0};
        text_add(&text, "Not in the traces: ");
        human_add_count(&text, stats->lost, "more call");
        text_add(&text, ", of which only the failures are counted.");
        page_wrap(page, STYLE_PLAIN, 0, text_get(&text));
        page_end_line(page);
        text_free(&text);
    }
}

static json_int_t bounded(uint64_t number)
{
    return number > INT64_MAX ? INT64_MAX : (json_int_t)number;
}

void render_stats_json(const struct stats *stats)
{
    json_t *functions = json_array();
    for (size_t i = 0; i < stats->functions.count; i++) {
        const struct function_stats *row = stats->functions.items[i];
        json_array_append_new(
            functions, json_pack("{so sI sI sI sI sb}", "function", escape_json(row->function),
                                 "count", bounded(row->calls), "failures", bounded(row->failures),
                                 "total_ns", bounded(row->total_ns), "longest_ns",
                                 bounded(row->longest_ns), "timed", row->timed_calls > 0));
    }
    escape_print_json(json_pack("{si so sI}", "schema", 1, "functions", functions, "lost_calls",
                                bounded(stats->lost)));
}
