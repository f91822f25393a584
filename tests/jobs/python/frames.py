"""Makes CUDA calls from many kinds of Python frame, on any CPython from 3.9 on.

Before each call it prints the stack as Python itself sees it, for a test to compare with the trace.
Each call is cudaStreamSynchronize, and the first argument names the scenario.
"""

import atexit
import ctypes
import json
import os
import sys
import threading

RUNTIME = "libcudart.so.12"
released = ctypes.CDLL(RUNTIME).cudaStreamSynchronize
holding = ctypes.PyDLL(RUNTIME).cudaStreamSynchronize


def announce(label="stack", write=os.write, getframe=sys._getframe, dumps=json.dumps):
    """Returns the default stream, so that it can be called on the line of the CUDA call."""
    frames, frame = [], getframe(1)
    while frame:
        code = frame.f_code
        frames.append({"function": code.co_name, "file": code.co_filename, "line": frame.f_lineno})
        frame = frame.f_back
    write(1, f"{label} {dumps(frames)}\n".encode())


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
    libc = ctypes.PyDLL(None)
    libc.pause(announce("holder"))


def gil_held():
    """The call must be slow, so that it fails only once the other thread has the GIL."""
    threading.Timer(0.05, hold_the_gil).start()
    released(announce())


class Lingering:
    def __del__(self, released=released, announce=announce):
        released(announce())


def spin():
    while True:
        released(None)


def shutdown():
    atexit.register(call)
    sys.lingering = Lingering()


def daemons():
    for _ in range(4):
        threading.Thread(target=spin, daemon=True).start()
    call()


globals()[sys.argv[1]]()
