"""Writes what the simulator takes from NVIDIA's wheels into the folder given: compiler flags,
the names of each library's functions, and the names and texts of errors."""

import ctypes
import json
import re
import subprocess
import sys
from pathlib import Path

from rig import packages

RUNTIMES = (11, 12, 13)
JOB_NCCL = "2.25.1"
LAST_ERROR = 999


def flags(name):
    return [f"-isystem{folder}" for folder in packages.includes(name)]


def preprocess(name, header, *defines):
    command = ["cc", "-E", "-P", *flags(name), *defines, "-xc", "-"]
    return subprocess.check_output(command, input=f"#include <{header}>", text=True)


def table(kind, name, rows):
    return f"const struct {kind} {name}[] = {{\n{''.join(rows)}    {{0}}}};\n"


def exports(names):
    """A weak stub for each function, which the simulated function replaces where there is one."""
    names = sorted(set(names))
    stubs = (
        f'static int stub_{name}(void) {{ return sim_unimplemented("{name}"); }}\n'
        f'int {name}(void) __attribute__((weak, alias("stub_{name}")));\n'
        for name in names
    )
    rows = (f'    {{"{name}", {name}, stub_{name}}},\n' for name in names)
    header = '#include "tests/sim/core/core.h"\n'
    return header + "".join(stubs) + table("sim_export", "sim_exports", rows)


def errors(triples):
    rows = (f'    {{{code}, "{name}", {json.dumps(text)}}},\n' for code, name, text in triples)
    return table("sim_error", "sim_errors", rows)


def runtime_errors(major):
    """The real runtime gives these without a driver."""
    library = ctypes.CDLL(str(packages.cudart(major)))
    library.cudaGetErrorName.restype = library.cudaGetErrorString.restype = ctypes.c_char_p
    for code in range(LAST_ERROR + 1):
        name = library.cudaGetErrorName(code).decode()
        if name.startswith("cuda"):
            yield code, name, library.cudaGetErrorString(code).decode()


def runtime(major):
    listing = subprocess.check_output(["nm", "-D", packages.cudart(major)], text=True)
    return exports(re.findall(r" T (\w+)", listing)) + errors(runtime_errors(major))


def driver():
    header = preprocess("cuda-12", "cuda.h")
    for name in ("cuda-12", "cuda-13"):
        header += preprocess(name, "cuda.h", "-D__CUDA_API_VERSION_INTERNAL")
    texts = {code: text for code, _, text in runtime_errors(13)}
    codes = re.findall(r"(CUDA_SUCCESS|CUDA_ERROR_\w+) = (\d+)", header)
    named = {(int(code), name, texts.get(int(code), name)) for name, code in codes}
    return exports(re.findall(r"CUresult\s+(cu\w+)\s*\(", header)) + errors(sorted(named))


def nvml():
    header = preprocess("nvml", "nvml.h", "-DNVML_NO_UNVERSIONED_FUNC_DEFS")
    return exports(re.findall(r"\b(nvml[A-Z]\w+)\s*\(", header))


def main(folder):
    files = {"driver.c": driver(), "nvml.c": nvml(), "static.map": "{ local: *; };\n"}
    for major in RUNTIMES:
        files[f"runtime-{major}.c"] = runtime(major)
        files[f"runtime-{major}.map"] = f"{packages.cudart(major).name} {{ global: *; }};\n"
        files[f"cuda-{major}.flags"] = " ".join(flags(f"cuda-{major}"))
    files["nvml.flags"] = " ".join(flags("nvml"))
    files["nccl.flags"] = " ".join(flags(f"nccl-{JOB_NCCL}"))
    files["nccl.path"] = str(packages.nccl(JOB_NCCL))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
