#include "preload/python/lines.h"

enum {
    INSTRUCTION_SIZE = 2,
    RANGE_WITHOUT_LINE = -128,
    ENTRY_START = 0x80,
    VARINT_MORE = 0x40,
    VARINT_BITS = 6,
};

/* The forms of an entry in the location table; those below the first stay on the same line. */
enum {
    FORM_ONE_LINE = 10,
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15
};

/* 3.9: pairs of steps, one in bytes and one in lines, to the start of each line. */
static long line_from_steps(struct python_window *table, long line, int offset)
{
    long address = 0;
    for (size_t at = 0; at + 1 < table->size && !table->failed; at += 2) {
        address += python_window_byte(table, at);
        if (address > offset)
            break;
        line += (int8_t)python_window_byte(table, at + 1);
    }
    return line;
}

/* 3.10: pairs of a range's length in bytes and the step to its line. */
static long line_from_ranges(struct python_window *table, long line, int offset)
{
    long end = 0;
    for (size_t at = 0; !table->failed; at += 2) {
        end += python_window_byte(table, at);
        int8_t step = (int8_t)python_window_byte(table, at + 1);
        if (step != RANGE_WITHOUT_LINE)
            line += step;
        if (end > offset)
            return step == RANGE_WITHOUT_LINE ? 0 : line;
    }
    return 0;
}

static long signed_varint(struct python_window *table, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += VARINT_BITS) {
        uint8_t byte = python_window_byte(table, at++);
        value |= (uint64_t)(byte & (VARINT_MORE - 1)) << shift;
        if (!(byte & VARINT_MORE))
            break;
    }
    return value & 1 ? -(long)(value >> 1) : (long)(value >> 1);
}

/* From 3.11: entries of varying size. Only the first byte of each has its top bit set; it holds
 * the form and the number of instructions. */
static long line_from_locations(struct python_window *table, long line, int offset)
{
    long end = 0;
    for (size_t at = 0; !table->failed; at++) {
        uint8_t head = python_window_byte(table, at);
        if (!(head & ENTRY_START))
            continue;
        unsigned form = (head >> 3) & 0xf;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(table, at + 1);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        end += ((head & 7) + 1) * INSTRUCTION_SIZE;
        if (end > offset)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

int python_line(unsigned minor, struct python_window *table, int first_line, int offset)
{
    long line;
    if (offset < 0) /* the frame has not started */
        line = first_line;
    else if (minor >= PYTHON_HAS_INLINE_FRAMES)
        line = line_from_locations(table, first_line, offset);
    else if (minor >= PYTHON_COUNTS_CODE_UNITS)
        line = line_from_ranges(table, first_line, offset);
    else
        line = line_from_steps(table, first_line, offset);
    return table->failed || line < 0 || line > INT32_MAX ? 0 : (int)line;
}
