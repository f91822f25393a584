/* Where each CPython version keeps what preload/python/ reads, in bytes from the start of a struct.
 * The numbers hold for 64-bit builds with the GIL, on x86-64 and aarch64 alike. */
#pragma once

#include <stdint.h>

enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of bytes, of text, and of code in instructions */
    PYTHON_TYPE_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_TEXT_STATE = 32,
};

/* The versions at which the interpreter changed shape. */
enum {
    PYTHON_COUNTS_CODE_UNITS = 10,
    PYTHON_HAS_INLINE_FRAMES = 11,
    PYTHON_HAS_CODE_VERSIONS = 12,
    PYTHON_HAS_NO_CFRAME = 13,
};

struct python_layout {
    uint16_t minor;
    uint16_t interpreter_threads;
    uint16_t thread_next, thread_serial, thread_pthread, thread_frame;
    uint16_t cframe_frame;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t code_size; /* from 3.11 on, the instructions follow */
    uint16_t code_name, code_file, code_first_line, code_lines, code_version, code_first_traceable;
    uint16_t ascii_size, compact_size; /* the characters follow */
};

/* NULL for a version that is not in the table. */
const struct python_layout *python_layout_find(unsigned major, unsigned minor);
