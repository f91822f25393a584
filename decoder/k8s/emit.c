#include "decoder/k8s/emit.h"

#define NO_LINE_FOLDING (-1)

static void emit_scalar(yaml_emitter_t *emitter, const struct node *node)
{
    /* libyaml would quote an empty key or document, which turns a null into a string. */
    bool empty_null = node->length == 0 && !node->tag && node_is_null(node);
    const char *text = empty_null ? "null" : node->text;
    size_t length = empty_null ? strlen(text) : node->length;
    /* libyaml writes some folded scalars with blank lines that were not there. */
    yaml_scalar_style_t style =
        node->style == YAML_FOLDED_SCALAR_STYLE ? YAML_LITERAL_SCALAR_STYLE : node->style;

    yaml_event_t event;
    yaml_scalar_event_initialize(&event, NULL, (yaml_char_t *)node->tag, (yaml_char_t *)text,
                                 (int)length, !node->tag, !node->tag, style);
    yaml_emitter_emit(emitter, &event);
}

static void emit_node(yaml_emitter_t *emitter, const struct node *node)
{
    if (node->kind == NODE_SCALAR) {
        emit_scalar(emitter, node);
        return;
    }
    yaml_event_t event;
    yaml_char_t *tag = (yaml_char_t *)node->tag;
    if (node->kind == NODE_LIST)
        yaml_sequence_start_event_initialize(&event, NULL, tag, !tag, YAML_BLOCK_SEQUENCE_STYLE);
    else
        yaml_mapping_start_event_initialize(&event, NULL, tag, !tag, YAML_BLOCK_MAPPING_STYLE);
    yaml_emitter_emit(emitter, &event);

    for (size_t i = 0; i < node->count; i++)
        emit_node(emitter, node->items[i]);

    if (node->kind == NODE_LIST)
        yaml_sequence_end_event_initialize(&event);
    else
        yaml_mapping_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
}

static int write_to_text(void *text, unsigned char *bytes, size_t size)
{
    text_add_bytes(text, (const char *)bytes, size);
    return true;
}

void emit_yaml(struct text *text, const struct node *node)
{
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, write_to_text, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, NO_LINE_FOLDING);

    yaml_event_t event;
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true);
    yaml_emitter_emit(&emitter, &event);
    emit_node(&emitter, node);
    yaml_document_end_event_initialize(&event, true);
    yaml_emitter_emit(&emitter, &event);

    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
}
