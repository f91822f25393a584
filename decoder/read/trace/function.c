#include "decoder/read/trace/function.h"

#include <string.h>

#include "decoder/model/names.h"
#include "decoder/read/trace/records.h"

static bool parse_parameter(const struct trace_record *record, const char **cursor,
                            struct parameter *parameter)
{
    struct {
        uint8_t kind, role, size;
    } shape;
    if ((size_t)((const char *)record + record->size - *cursor) < sizeof shape)
        return false;
    memcpy(&shape, *cursor, sizeof shape);
    *cursor += sizeof shape;
    parameter->kind = shape.kind;
    parameter->role = shape.role;
    parameter->size = shape.size;
    parameter->name = records_text(record, cursor);
    parameter->type = records_text(record, cursor);
    return parameter->name && parameter->type;
}

struct function *function_parse(struct arena *arena, const void *description, size_t size)
{
    /* The function's strings point into this copy. */
    struct trace_function *stored = arena_alloc(arena, sizeof stored->record + size);
    stored->record.size = (uint16_t)(sizeof stored->record + size);
    memcpy((char *)stored + sizeof stored->record, description, size);

    const char *cursor = stored->text;
    const char *symbol = records_text(&stored->record, &cursor);
    size_t count = (size_t)stored->input_count + stored->output_count;
    if (!symbol || !*symbol || count > API_VALUE_LIMIT)
        return NULL;

    struct function *function = ARENA_NEW(arena, struct function);
    function->symbol = symbol;
    function->name = names_source_spelling(arena, symbol);
    function->library = stored->library;
    function->result = stored->result;
    function->action = stored->action;
    function->flags = stored->flags;
    for (size_t i = 0; i < count; i++) {
        struct parameter *parameter = LIST_ADD(arena, &function->parameters);
        parameter->output = i >= stored->input_count;
        if (!parse_parameter(&stored->record, &cursor, parameter))
            return NULL;
    }
    return function;
}
