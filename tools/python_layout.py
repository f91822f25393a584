"""Prints the row of preload/python/layout.c for the CPython whose headers are in a folder.

Usage: python_layout.py /usr/include/python3.11
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = r"""
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#define MINOR PY_MINOR_VERSION
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#else
#include <internal/pycore_interp.h>
#endif
#define VALUE(field, value) printf(".%s = %zu, ", #field, (size_t)(value))
#define OFFSET(field, type, member) VALUE(field, offsetof(type, member))

int main(void)
{
    printf("{");
    VALUE(minor, MINOR);
    OFFSET(thread_next, PyThreadState, next);
    OFFSET(thread_serial, PyThreadState, id);
    OFFSET(thread_pthread, PyThreadState, thread_id);
#if MINOR <= 10
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
    VALUE(code_size, sizeof(PyCodeObject));
    OFFSET(thread_frame, PyThreadState, frame);
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
#else
#if MINOR <= 12
    OFFSET(thread_frame, PyThreadState, cframe);
    OFFSET(cframe_frame, _PyCFrame, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    OFFSET(thread_frame, PyThreadState, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
    OFFSET(frame_previous, _PyInterpreterFrame, previous);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_size, PyCodeObject, co_code_adaptive);
#endif
#if MINOR >= 12
    OFFSET(code_version, PyCodeObject, co_version);
#endif
#if MINOR == 9
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#else
    OFFSET(code_lines, PyCodeObject, co_linetable);
#endif
    OFFSET(code_name, PyCodeObject, co_name);
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
    VALUE(ascii_size, sizeof(PyASCIIObject));
    VALUE(compact_size, sizeof(PyCompactUnicodeObject));
    printf("},\n");

    /* What preload/python/ takes to be the same in every version. */
    PyASCIIObject text = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    return offsetof(PyObject, ob_type) != 8 || offsetof(PyVarObject, ob_size) != 16 ||
           offsetof(PyTypeObject, tp_basicsize) != 32 || offsetof(PyBytesObject, ob_sval) != 32 ||
           offsetof(PyASCIIObject, length) != 16 || ((unsigned char *)&text)[32] != 0x64;
}
"""


def row(headers: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        command = ["cc", "-xc", "-", f"-I{headers}", "-o", str(program)]
        subprocess.run(command, input=PROGRAM, text=True, check=True)
        return subprocess.check_output([program], text=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(row(Path(sys.argv[1])), end="")
