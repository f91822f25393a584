"""Asks the real libraries for what their headers do not say. None of it needs a GPU."""

import ctypes
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

PER_THREAD_DEFAULT_STREAM = 2


def exports(library: Path) -> list[tuple[str, str]]:
    """Each exported function, as its name and its default symbol version or ""."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    symbols = re.findall(r"^\w+ [TWi] (\w+)(?:@@(\S+))?$", listing, re.MULTILINE)
    return sorted(symbol for symbol in symbols if "PRIVATE" not in symbol[1])


def code_text(library: Path, function: str, code: int) -> str | None:
    describe = getattr(ctypes.CDLL(str(library)), function)
    text = ctypes.c_char_p()
    if function == "cuGetErrorString":
        describe(code, ctypes.byref(text))
    else:
        describe.restype = ctypes.c_char_p
        text.value = describe(code)
    if not text.value or re.match(b"unrecognized error code|unknown result code", text.value):
        return None
    return " ".join(text.value.decode().split())


def variants(driver: Path, typedefs: str) -> Iterator[str]:
    """The symbol that cuGetProcAddress gives for each name, version and kind of default stream."""
    library = ctypes.CDLL(str(driver))
    symbol_at = {
        ctypes.cast(getattr(library, name), ctypes.c_void_p).value: name
        for name, _ in exports(driver)
    }
    requests = set(re.findall(r"\*\s*PFN_(cu\w+?)_v(\d{4,})(_pt[sd][zs])?\)", typedefs))
    for name, version, suffix in sorted(requests, key=lambda row: (row[0], int(row[1]), row[2])):
        address = ctypes.c_void_p()
        flags = ctypes.c_uint64(PER_THREAD_DEFAULT_STREAM if suffix else 0)
        library.cuGetProcAddress(name.encode(), ctypes.byref(address), int(version), flags)
        if symbol := symbol_at.get(address.value):
            yield f"variant {name} {version} {'per-thread' if suffix else 'legacy'} {symbol}"
