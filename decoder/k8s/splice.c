#include "decoder/k8s/splice.h"

#include <stdlib.h>
#include <string.h>

#include "decoder/k8s/emit.h"

#define JSON_INDENT_WIDTH 2

/* Puts `text` in place of the source from `start` to `end`. */
struct splice {
    size_t start;
    size_t end;
    unsigned depth; /* nested collections end at one offset, and the inner one's text goes first */
    size_t order;
    const char *text;
};

static void add_splice(struct document *document, size_t start, size_t end, unsigned depth,
                       const char *text)
{
    struct splice splice = {start, end, depth, document->splices.count, text};
    *LIST_ADD(&document->arena, &document->splices) = splice;
}

static const char *newline_of(const struct document *document)
{
    const char *root = document->source + document->root->place.start;
    return root[strcspn(root, "\r\n")] == '\r' ? "\r\n" : "\n";
}

/* `before`, the lines of `text` with `separator` between them, and `after`. */
static const char *join_lines(struct document *document, const char *before, const char *text,
                              const char *separator, const char *after)
{
    struct text joined = {0};
    for (const char *c = text; *c; c++) {
        if (*c != '\n')
            text_add_char(&joined, *c);
        else if (c[1])
            text_add(&joined, separator);
    }
    const char *result = arena_printf(&document->arena, "%s%s%s", before, text_get(&joined), after);
    text_free(&joined);
    return result;
}

enum line_break {
    BREAK_NONE,
    BREAK_BEFORE,
    BREAK_AFTER,
};

static const char *block_text(struct document *document, json_t *value, unsigned indent,
                              enum line_break line_break)
{
    struct text lines = {0};
    emit_yaml(&lines, node_from_json(&document->arena, value, false));
    const char *separator =
        arena_printf(&document->arena, "%s%*s", newline_of(document), (int)indent, "");
    const char *text =
        join_lines(document, line_break == BREAK_BEFORE ? separator : "", text_get(&lines),
                   separator, line_break == BREAK_AFTER ? separator : "");
    text_free(&lines);
    return text;
}

static char *flow_text(struct document *document, json_t *value, size_t flags)
{
    size_t length = json_dumpb(value, NULL, 0, flags | JSON_ENCODE_ANY);
    char *text = arena_alloc(&document->arena, length + 1);
    json_dumpb(value, text, length, flags | JSON_ENCODE_ANY);
    return text;
}

/* A block scalar includes its last line break, which must stay where it is. */
static size_t value_end(const struct document *document, const struct place *place)
{
    const char *end = document->source + place->end;
    if (end[-1] != '\n')
        return place->end;
    return place->end - (end[-2] == '\r' ? 2 : 1);
}

/* The end of the line on which a value ends, so that a comment there stays beside it. */
static size_t line_end(const struct document *document, const struct place *place)
{
    size_t end = value_end(document, place);
    return end + strcspn(document->source + end, "\r\n");
}

/* What goes between a flow collection's items: a line break and indent if its first has one. */
static const char *flow_separator(struct document *document, const struct place *place)
{
    size_t line_start = place->first_item;
    while (line_start > place->start && strchr(" \t", document->source[line_start - 1]))
        line_start--;
    if (document->source[line_start - 1] != '\n')
        return " ";
    return arena_printf(&document->arena, "%s%.*s", newline_of(document),
                        (int)(place->first_item - line_start), document->source + line_start);
}

/* The items or pairs of `values` as JSON, which is YAML too, without the outer brackets. */
static const char *flow_items(struct document *document, json_t *values, bool one_line)
{
    char *json = flow_text(document, values, one_line ? 0 : JSON_INDENT(JSON_INDENT_WIDTH));
    size_t length = 0;
    for (const char *c = json + 1; c[1]; c++) {
        char byte = *c;
        if (byte != '\n' || length > 0)
            json[length++] = byte;
        if (byte == '\n' && c[1] == ' ')
            c += JSON_INDENT_WIDTH;
    }
    json[length] = '\0';
    return json;
}

static void add_to_flow(struct document *document, const struct node *collection, json_t *values,
                        bool at_front)
{
    const struct place *place = &collection->place;
    const char *separator = flow_separator(document, place);
    const char *comma = collection->count ? arena_printf(&document->arena, ",%s", separator) : "";
    const char *items = flow_items(document, values, !strchr(separator, '\n'));
    size_t at = at_front ? place->first_item : place->last_item_end;
    add_splice(
        document, at, at, place->depth,
        join_lines(document, at_front ? "" : comma, items, separator, at_front ? comma : ""));
}

void splice_add(struct document *document, const struct node *collection, json_t *values,
                bool at_front)
{
    const struct place *place = &collection->place;
    if (!place->editable)
        return;
    if (place->flow) {
        add_to_flow(document, collection, values, at_front);
        return;
    }
    size_t at = at_front ? place->first_item : line_end(document, place);
    add_splice(document, at, at, place->depth,
               block_text(document, values, place->indent, at_front ? BREAK_AFTER : BREAK_BEFORE));
}

void splice_replace(struct document *document, const struct node *parent, const struct node *old,
                    json_t *value)
{
    const struct place *place = &old->place;
    if (!parent->place.editable)
        return;

    if (parent->place.flow || json_is_string(value) || parent->kind == NODE_LIST) {
        const char *text = parent->place.flow
                               ? flow_text(document, value, 0)
                               : block_text(document, value, place->column, BREAK_NONE);
        /* An empty value touches its colon. */
        add_splice(
            document, place->start, value_end(document, place), place->depth,
            arena_printf(&document->arena, "%s%s", place->start == place->end ? " " : "", text));
        return;
    }

    /* A block collection starts on the line after its key. */
    size_t start = place->start;
    while (document->source[start - 1] == ' ')
        start--;
    add_splice(document, start, value_end(document, place), place->depth, "");
    size_t at = line_end(document, place);
    unsigned indent = parent->place.indent + (json_is_object(value) ? 2 : 0);
    add_splice(document, at, at, place->depth, block_text(document, value, indent, BREAK_BEFORE));
}

static int compare_splices(const void *left, const void *right)
{
    const struct splice *a = left;
    const struct splice *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->depth != b->depth)
        return a->depth > b->depth ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void splice_apply(struct document *document, struct text *output)
{
    struct splice *splices = document->splices.items;
    if (document->splices.count > 0)
        qsort(splices, document->splices.count, sizeof *splices, compare_splices);

    size_t copied = document->start;
    for (size_t i = 0; i < document->splices.count; i++) {
        if (splices[i].start > copied)
            text_add_bytes(output, document->source + copied, splices[i].start - copied);
        text_add(output, splices[i].text);
        if (splices[i].end > copied)
            copied = splices[i].end;
    }
    if (document->end > copied)
        text_add_bytes(output, document->source + copied, document->end - copied);
}
