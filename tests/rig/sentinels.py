"""Mock libraries with every signature in the facts, and a program that calls each with sentinels.

The compiler lays the calls out, so this checks the tables' own idea of the calling convention.
A mock function succeeds only if all that it was given arrived, and then fills its outputs.
"""

import functools
import math
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from api import catalogue
from api.facts import Facts, Signature

# Argument i points to page i here: its bytes are a pattern until the mock changes them.
PAGES = 0x2000_0000
PAGE = 0x1000
PAGE_COUNT = 32
BEFORE, AFTER, BY_VALUE = 0x11, 0x47, 0x65

SONAMES = {
    "driver": "libcuda.so.1",
    "runtime-11": "libcudart.so.11.0",
    "runtime-12": "libcudart.so.12",
    "runtime-13": "libcudart.so.13",
    "nccl": "libnccl.so.2",
    "hip": "libamdhip64.so.6",
    "nvml": "libnvidia-ml.so.1",
    "verbs": "libibverbs.so.1",
}

COMMON = f"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#define PAGE(index) ((void *)({PAGES}ul + (index) * {PAGE}))
extern const char *expected; /* NULL once that call has arrived intact */
extern unsigned char by_value[{PAGE_COUNT}][512];
void fill(int seed);
"""

MOCK = f"""
const char *expected;
unsigned char by_value[{PAGE_COUNT}][512];
static char object[4096];

void fill(int seed)
{{
    for (int page = 0; page < {PAGE_COUNT}; page++)
        for (int at = 0; at < 512; at++) {{
            ((unsigned char *)PAGE(page))[at] = (seed + page * 7 + at * 3) & 0x7f;
            by_value[page][at] = ({BY_VALUE} + page * 7 + at * 3) & 0x7f;
        }}
}}

/* The shim's own calls, such as for a version, get an error. */
static int arrive(const char *name, int intact)
{{
    if (!intact || !expected || strcmp(name, expected) != 0)
        return 1;
    expected = NULL;
    fill({AFTER});
    return 0;
}}
"""

CALLER = f"""
static int failures;
static void begin(const char *name) {{ fill({BEFORE}); expected = name; }}
static void end(int result) {{
    if (expected || result)
        failures += printf("%s arrived damaged, or gave %d\\n", expected ?: "a call", result);
}}
static void call_all(void);
int main(void)
{{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (mmap(PAGE(0), {PAGE_COUNT * PAGE}, PROT_READ | PROT_WRITE, flags, -1, 0) != PAGE(0))
        return 2;
    call_all();
    return failures != 0;
}}
"""


def pattern(seed, page, offset, size):
    return bytes((seed + page * 7 + at * 3) & 0x7F for at in range(offset, offset + size))


def _digest(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


@dataclass
class Case:
    symbol: str
    signature: Signature
    description: catalogue.Description
    facts: Facts

    def c_type(self, kind):
        shape, _, name = kind.partition(":")
        if shape == "struct":
            return f"struct of{self.facts.structs[name].size}"
        if shape[0] in "iu":
            return f"{'u' if shape[0] == 'u' else ''}int{shape[1:]}_t"
        return {"enum": "int", "f32": "float", "f64": "double", "void": "void"}.get(shape, "void *")

    def scalar(self, index):
        """The bytes of an argument that is no struct."""
        c_type = self.c_type(self.signature.arguments[index].type)
        if c_type == "void *":
            return (PAGES + index * PAGE).to_bytes(8, "little")
        if c_type in ("float", "double"):
            return struct.pack(c_type[0], index + 0.5)
        size = 4 if c_type == "int" else int(c_type.strip("uint_")) // 8
        return pattern(BY_VALUE, index, 0, size)

    def literal(self, index):
        kind = self.signature.arguments[index].type
        c_type = self.c_type(kind)
        if kind == "&char":
            return f'"text{index}"'
        if c_type == "void *":
            return f"PAGE({index})"
        if c_type in ("float", "double"):
            return f"{index}.5"
        if c_type.startswith("struct"):
            return f"*({c_type} *)by_value[{index}]"
        return f"{int.from_bytes(self.scalar(index), 'little')}"

    def prototype(self):
        arguments = [f"{self.c_type(a.type)} a{i}" for i, a in enumerate(self.signature.arguments)]
        return (
            f"{self.c_type(self.signature.result)} {self.symbol}({', '.join(arguments) or 'void'})"
        )

    def definition(self):
        checks = ["1"]
        for index, argument in enumerate(self.signature.arguments):
            if argument.type == "&char":
                checks.append(f"!strcmp(a{index}, {self.literal(index)})")
            elif argument.type.startswith("struct:"):
                checks.append(f"!memcmp(&a{index}, by_value[{index}], sizeof a{index})")
            else:
                checks.append(f"a{index} == {self.literal(index)}")
        arrive = f'arrive("{self.symbol}", {" && ".join(checks)})'
        bodies = {"void": arrive, "void *": f"return {arrive} ? NULL : object"}
        body = bodies.get(self.c_type(self.signature.result), f"return {arrive}")
        return f"{self.prototype()} {{ {body}; }}"

    def call(self):
        arguments = ", ".join(map(self.literal, range(len(self.signature.arguments))))
        call = f"{self.symbol}({arguments})"
        result = {"void": f"({call}, 0)", "void *": f"!{call}"}
        return (
            f'begin("{self.symbol}"); end({result.get(self.c_type(self.signature.result), call)});'
        )

    def expected(self, value):
        """What the trace should hold for one of the description's values."""
        if value.kind == "STRING":
            return f"text{value.argument}"
        is_struct = self.signature.arguments[value.argument].type.startswith("struct:")
        if value.source == "ARGUMENT" and not is_struct:
            data = self.scalar(value.argument)
        else:
            seed = {"ARGUMENT": BY_VALUE, "INPUT": BEFORE, "OUTPUT": AFTER}[value.source]
            data = pattern(seed, value.argument, value.offset, value.size)
        if value.kind == "FLOAT":
            return struct.unpack("f" if value.size == 4 else "d", data)[0]
        return _digest(data) if value.kind == "DIGEST" else int.from_bytes(data, "little")


def cases(source):
    """In the order of their calls. Those that hand out functions are left to the doors' tests."""
    facts = catalogue.read(source)
    found = []
    for symbol in facts.exports:
        signature = catalogue.signature_of(facts, symbol)
        description = catalogue.describe(source, facts, symbol)
        is_excluded = description.flags == catalogue.EXCLUDED_FLAGS
        if signature and not is_excluded and description.action != "GET_PROC":
            found.append(Case(symbol, signature, description, facts))
    return sorted(found, key=lambda case: "PASSIVE" in case.description.flags)


def build(source, all_cases, folder, cc="cc"):
    """Builds the mock library and its caller in `folder`, and returns the caller."""
    facts = all_cases[0].facts
    sizes = {
        facts.structs[argument.type.removeprefix("struct:")].size
        for case in all_cases
        for argument in case.signature.arguments
        if argument.type.startswith("struct:")
    }
    head = COMMON + "".join(f"struct of{n} {{ uint32_t words[{n // 4}]; }};\n" for n in sizes)
    mock = [head, MOCK, *(case.definition() for case in all_cases)]
    caller = [head, CALLER, *(f"{case.prototype()};" for case in all_cases)]
    caller += ["static void call_all(void) {", *(case.call() for case in all_cases), "}"]
    versions = {}
    for case in all_cases:
        versions.setdefault(facts.exports[case.symbol], []).append(case.symbol)

    folder = Path(folder)
    (folder / "mock.c").write_text("\n".join(mock))
    (folder / "caller.c").write_text("\n".join(caller))
    (folder / "mock.map").write_text(
        "".join(
            f"{version} {{ {'; '.join(names)}; }};\n"
            for version, names in versions.items()
            if version
        )
        or "{ global: *; };"
    )
    soname = SONAMES[source.name]
    for arguments in (
        [
            "mock.c",
            "-shared",
            "-fPIC",
            "-o",
            soname,
            f"-Wl,-soname,{soname},--version-script,mock.map",
        ],
        ["caller.c", soname, "-o", "caller", "-Wl,-rpath,$ORIGIN,--disable-new-dtags"],
    ):
        subprocess.run([cc, *arguments], cwd=folder, check=True, timeout=120)
    return folder / "caller"


@functools.cache
def _constants():
    names = {}
    for facts in map(catalogue.read, catalogue.SOURCES):
        for members in (facts.defines, *facts.enums.values()):
            names |= members
    return names


def _shown(arguments, value):
    """A value of the JSON as a number, unless it is text."""
    shown = arguments
    for part in value.name.split("."):
        shown = shown.get(part) if isinstance(shown, dict) else None
    if not isinstance(shown, str) or value.kind == "STRING":
        return shown
    names = _constants()
    return sum(names[word] if word in names else int(word, 16) for word in shown.split("|"))


def mistakes(all_cases, calls):
    """How the objects of `tracedump calls --json` differ from the calls that were made."""
    recorded = [case for case in all_cases if "PASSIVE" not in case.description.flags]
    calls = [call for call in calls for _ in range(call["repeat"])][: len(recorded)]
    assert [call["function"] for call in calls] == [
        catalogue.source_spelling(case.symbol) for case in recorded
    ]
    found = []
    for case, call in zip(recorded, calls, strict=True):
        for value in case.description.values:
            shown, wanted = _shown(call["args"], value), case.expected(value)
            is_close = value.kind == "FLOAT" and math.isclose(shown, wanted, rel_tol=1e-6)
            if shown != wanted and not is_close:
                found.append(f"{case.symbol}: {value.name} is {shown}, not {wanted}")
    return found
