/* Collectives by rank, around the point where the ranks part. */
#include "decoder/base/human.h"
#include "decoder/model/names.h"
#include "decoder/render/html/sheet.h"

enum {
    TABLES_MAX = 6,
    ROWS_MAX = 24,
};

static void add_operation(struct sheet *sheet, const struct operation *operation)
{
    static const char *const states[] = {
        [OPERATION_IN_CALL] = "still in the call",
        [OPERATION_GROUPED] = "in an open group",
        [OPERATION_UNFINISHED] = "not seen to finish",
        [OPERATION_FINISHED] = "finished",
    };
    const char *name = operation->site->function->name;
    const char *type = names_enum("ncclDataType_t", operation->data_type);
    struct text size = {0};
    human_add_number(&size, operation->count);
    if (type)
        text_add_format(&size, " × %s", type + strlen("nccl"));
    if (operation->peer >= 0)
        text_add_format(&size, ", root %d", operation->peer);
    sheet_print(sheet, "<td class=%s>%s<small>%s</small>",
                operation->state == OPERATION_FINISHED ? "finished" : "affected",
                name + (text_starts_with(name, "nccl") ? strlen("nccl") : 0),
                sheet_take(sheet, &size));
    sheet_print(sheet, "<small>%s</small></td>",
                operation->state < COUNT_OF(states) ? states[operation->state] : "");
}

static size_t column_count(const struct parting *parting)
{
    uint64_t last = parting->sequence;
    for (size_t i = 0; i < parting->rows.count; i++)
        last = parting->rows.items[i]->issued > last ? parting->rows.items[i]->issued : last;
    return last - parting->first_sequence < PARTING_COLUMNS ? last - parting->first_sequence + 1
                                                            : PARTING_COLUMNS;
}

static void add_row(struct sheet *sheet, const struct parting *parting,
                    const struct parting_row *row, size_t columns)
{
    sheet_print(sheet, "<tr><th>%s</th>", sheet_ranks(sheet, row->ranks.items, row->ranks.count));
    for (size_t column = 0; column < columns; column++) {
        uint64_t sequence = parting->first_sequence + column;
        if (row->operations[column])
            add_operation(sheet, row->operations[column]);
        else if (sequence <= row->issued)
            sheet_print(sheet, "<td>issued</td>");
        else
            sheet_print(sheet, "<td class=%s>not issued</td>",
                        sequence == parting->sequence && sheet->verdict->status == STATUS_HUNG
                            ? "fault"
                            : "missing");
    }
    sheet_print(sheet, "</tr>\n");
}

static void add_table(struct sheet *sheet, const struct parting *parting)
{
    if (parting->name)
        sheet_print(sheet, "<h3>Communicator “%s”", parting->name);
    else
        sheet_print(sheet, "<h3>Communicator %u", (uint64_t)parting->index + 1);
    if (parting->size > 1) {
        struct text size = {0};
        human_add_count(&size, parting->size, "rank");
        sheet_print(sheet, " (%s)", sheet_take(sheet, &size));
    }
    if (parting->differs)
        sheet_print(sheet, ": the ranks part at #%u", parting->sequence);
    sheet_print(sheet, "</h3>\n<div class=wide><table><tr><th></th>");
    size_t columns = column_count(parting);
    for (uint64_t sequence = parting->first_sequence; sequence - parting->first_sequence < columns;
         sequence++)
        sheet_print(sheet,
                    parting->differs && sequence == parting->sequence ? "<th class=point>#%u</th>"
                                                                      : "<th>#%u</th>",
                    sequence);
    sheet_print(sheet, "</tr>\n");
    for (size_t i = 0; i < parting->rows.count && i < ROWS_MAX; i++)
        add_row(sheet, parting, parting->rows.items[i], columns);
    sheet_print(sheet, "</table></div>\n");
    if (parting->rows.count > ROWS_MAX)
        sheet_print(sheet, "<p>%u more rows are not shown.</p>\n",
                    (uint64_t)parting->rows.count - ROWS_MAX);
}

void sheet_add_collectives(struct sheet *sheet, const struct partings *partings)
{
    if (partings->all.count == 0)
        return;
    sheet_print(sheet, "<section id=collectives><h2>Collectives</h2>\n");
    for (size_t i = 0; i < partings->all.count && i < TABLES_MAX; i++)
        add_table(sheet, partings->all.items[i]);
    if (partings->all.count > TABLES_MAX)
        sheet_print(sheet, "<p>%u more communicators are not shown.</p>\n",
                    (uint64_t)partings->all.count - TABLES_MAX);
    sheet_print(sheet, "</section>\n");
}
