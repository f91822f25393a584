"""Small C programs and libraries for tests."""

import subprocess
from pathlib import Path

from rig import packages
from rig.paths import ROOT, SIM


def compile_c(source, output, *flags, cuda=None, nccl=None, shared=False, cxx=False):
    """Builds `source` (a Path, or the text itself) into `output`, and returns that path.

    cuda=11, 12 or 13 adds that version's headers, libcudart and libcuda, and nccl="2.25.1" adds
    that NCCL. Whether those are real or simulated is settled when the program is run.
    """
    output = Path(output)
    if not isinstance(source, Path):
        text, source = source, output.with_suffix(".cc" if cxx else ".c")
        source.write_text(text)
    command = ["c++" if cxx else "cc", "-g", "-O1", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}"]
    command += [source, "-o", output, *flags, "-Wl,--as-needed", "-ldl"]
    if shared:
        command += ["-shared", "-fPIC"]
    if nccl:
        cuda = cuda or 12
        command += [*_headers(f"nccl-{nccl}"), packages.nccl(nccl)]
    if cuda:
        runtime = SIM / "runtime" / packages.cudart(cuda).name
        command += [*_headers(f"cuda-{cuda}"), runtime, SIM / "driver/libcuda.so.1"]
        command.append(f"-Wl,-rpath-link,{SIM}")
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return output


def _headers(name):
    return [f"-isystem{folder}" for folder in packages.includes(name)]
