"""Makes CUDA calls from many kinds of Python frame, on any CPython from 3.9 on.

Before each call it prints the stack as Python itself sees it, for a test to compare with the trace.
Each call is cudaStreamSynchronize. The arguments are a scenario, and frames.c built as a library.
"""

import atexit
import ctypes
import os
import sys
import threading

RUNTIME = "libcudart.so.12"
released = ctypes.CDLL(RUNTIME).cudaStreamSynchronize
holding = ctypes.PyDLL(RUNTIME).cudaStreamSynchronize


def announce(label="stack", write=os.write, getframe=sys._getframe):
    """Returns the default stream, so that it can be called on the line of the CUDA call."""
    frames, frame = [], getframe(1)
    while frame:
        code = frame.f_code
        frames.append({"function": code.co_name, "file": code.co_filename, "line": frame.f_lineno})
        frame = frame.f_back
    write(1, f"{label} {frames!a}\n".encode())


def call():
    released(announce())


class Built:
    def __init__(self):
        call()


def générateur():
    yield Built()


async def 学習():
    holding(announce())


def recurse(depth):
    return recurse(depth - 1) if depth else call()


class Path(str):
    pass


def run_text(text, file):
    exec(compile(text, file, "exec"), {"call": call})


def kinds():
    for _ in range(20):  # until the interpreter has specialised these calls
        next(générateur())
    try:
        学習().send(None)
    except StopIteration:
        call()
    run_text(
        "\n" * 5000 + "for i in range(2):\n" + "    x = [i, i]\n" * 400 + "    call()", "far.py"
    )
    run_text("call()", Path("/données/🙂/subclass.py"))
    recurse(300)
    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    # Each is freed before the next is made, so the addresses repeat.
    for number in range(30):
        run_text("\n" * (number % 3) + "call()", f"made{number // 3}.py")


def hold_the_gil():
    ctypes.CDLL(sys.argv[2]).await_caller()
    ctypes.PyDLL(sys.argv[2]).hold_for_ever(announce("holder"))


def gil_held():
    threading.Thread(target=hold_the_gil).start()
    ctypes.CDLL(sys.argv[2]).call_once_gil_is_held(announce())


class Lingering:
    def __del__(self, released=released, announce=announce):
        released(announce())


def shutdown():
    atexit.register(call)
    sys.lingering = Lingering()


def daemon():
    helper = ctypes.CDLL(sys.argv[2])
    threading.Thread(target=lambda: helper.call_until_exit(announce()), daemon=True).start()
    helper.await_caller()


globals()[sys.argv[1]]()
