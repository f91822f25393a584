"""Rewrites facts/*.txt from the vendors' headers and libraries: `make api-facts`.

Usage: python -m api.extract PYTHON [FILE...], where PYTHON runs the tests' package fetcher.
"""

import multiprocessing
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from api import libraries
from api.facts import FACTS
from api.headers import Headers

SYSTEM_HEADERS = Path("/usr/include")
SYSTEM_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# Without this the headers hide a third of the exports: older and per-thread variants.
ALL_VARIANTS = "__CUDA_API_VERSION_INTERNAL"
HIP_CODES = 1100
HIP_UNKNOWN = 999


def package(name: str) -> Path:
    command = [sys.argv[1], "-m", "rig.packages", name]
    return Path(subprocess.check_output(command, text=True).strip())


def includes(name: str) -> list[Path]:
    return sorted(package(name).glob("nvidia/*/include"))


def library(name: str, pattern: str) -> Path:
    return min(package(name).rglob(pattern))


def origins(*names: str) -> Iterator[str]:
    for name in names:
        folder = package(name)
        for path in sorted([*folder.glob("*.dist-info"), *folder.glob("conda-meta/*.json")]):
            yield f"origin {path.stem}"


def exports(path: Path, pattern: str) -> Iterator[str]:
    for name, version in libraries.exports(path):
        if re.fullmatch(pattern, name):
            yield f"export {name} {version}".rstrip()


def texts(lines: list[str], enum: str, path: Path, function: str) -> Iterator[str]:
    codes = next(line for line in lines if line.startswith(f"enum {enum} "))
    for code in sorted({int(number) for number in re.findall(r"=(\d+)", codes)}):
        if text := libraries.code_text(path, function, code):
            yield f"text {code} {text}"


def driver() -> Iterator[str]:
    folders = includes("cuda-13.5")
    real = library("driver-595", "libcuda.so.1")
    names = ["cuda.h", "cudaGL.h", "cudaEGL.h", "vdpau/vdpau.h", "cudaVDPAU.h"]
    headers = Headers(names, [*folders, SYSTEM_HEADERS], [ALL_VARIANTS])
    lines = list(headers.facts(r"cu[A-Z]\w+", r"CU_\w+"))
    typedefs = "".join(path.read_text() for path in sorted(folders[0].glob("cuda*Typedefs.h")))
    yield from origins("cuda-13.5", "driver-595")
    yield from lines
    yield from exports(real, r"cu[A-Z]\w+")
    yield from texts(lines, "CUresult", real, "cuGetErrorString")
    yield from libraries.variants(real, typedefs)


def runtime(name: str) -> Iterator[str]:
    real = library(name, "libcudart.so.*")
    interop = [f"cuda_{kind}_interop.h" for kind in ("gl", "egl", "vdpau")]
    names = ["cuda_runtime_api.h", "driver_types.h", *interop]
    lines = list(Headers(names, includes(name), [ALL_VARIANTS]).facts(r"cuda\w+", r"cuda\w+"))
    yield from origins(name)
    yield from lines
    yield from exports(real, r"(__)?cuda\w+")
    yield from texts(lines, "cudaError_t", real, "cudaGetErrorString")


def nccl() -> Iterator[str]:
    real = library("nccl-2.32.3", "libnccl.so.2")
    headers = Headers(
        ["nccl.h"], includes("nccl-2.32.3") + includes("cuda-13.5"), ["NCCL_OS_LINUX"]
    )
    lines = list(headers.facts(r"nccl\w+", r"NCCL_(WIN|SHRINK)_\w+"))
    yield from origins("nccl-2.32.3")
    yield from lines
    yield from exports(real, r"nccl\w+")
    yield from texts(lines, "ncclResult_t", real, "ncclGetErrorString")


def nvml() -> Iterator[str]:
    headers = Headers(["nvml.h"], includes("nvml-13.5"), ["NVML_NO_UNVERSIONED_FUNC_DEFS"])
    yield from origins("nvml-13.5")
    yield from headers.facts(r"nvml\w+", r"NVML_INIT_FLAG_\w+")


def hip_library() -> Iterator[str]:
    real = library("hip-loadable", "libamdhip64.so")
    yield from exports(real, r"(__)?hip[A-Z]\w+")
    names = {libraries.code_text(real, "hipGetErrorName", code): code for code in range(HIP_CODES)}
    names["hipErrorUnknown"] = HIP_UNKNOWN  # the name of every code that it does not know
    codes = "enum hipError_t " + " ".join(f"{name}={code}" for name, code in names.items())
    yield codes
    yield from texts([codes], "hipError_t", real, "hipGetErrorString")


def hip() -> Iterator[str]:
    """Signatures from Debian's headers, and the rest from a newer library."""
    # First, because it needs a newer libstdc++ than the one that libclang would load.
    from_library = list(hip_library())
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "-qq", "libamdhip64-dev"], cwd=scratch, check=True)
        archive = next(Path(scratch).iterdir())
        subprocess.run(["dpkg", "-x", archive, scratch], check=True)
        folders = [Path(scratch, "usr/include")]
        headers = Headers(["hip/hip_runtime_api.h"], folders, ["__HIP_PLATFORM_AMD__"])
        yield f"origin {archive.stem}"
        yield from origins("hip")
        yield from headers.facts(r"hip[A-Z]\w+", r"hip[A-Z]\w+")
    yield from from_library


def verbs() -> Iterator[str]:
    query = ["dpkg-query", "-W", "-f", "${Package}_${Version}", "libibverbs-dev"]
    yield f"origin {subprocess.check_output(query, text=True)}"
    headers = Headers(["infiniband/verbs.h"], [SYSTEM_HEADERS], [])
    yield from headers.facts(r"_?ibv_\w+", r"IBV_\w+", structs="ibv_port_attr")
    yield from exports(SYSTEM_LIBRARIES / "libibverbs.so.1", r"_?ibv_\w+")


SOURCES: dict[str, Callable[[], Iterator[str]]] = {
    "driver": driver,
    "runtime-11": lambda: runtime("cuda-11"),
    "runtime-12": lambda: runtime("cuda-12"),
    "runtime-13": lambda: runtime("cuda-13.5"),
    "nccl": nccl,
    "nvml": nvml,
    "hip": hip,
    "verbs": verbs,
}


def rewrite(name: str) -> None:
    lines = ["# Written by `make api-facts`.", *SOURCES[name]()]
    (FACTS / f"{name}.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    # A process for each, since each loads its own libraries.
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        pool.map(rewrite, sys.argv[2:] or list(SOURCES), chunksize=1)


if __name__ == "__main__":
    main()
