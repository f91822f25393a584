"""Times the verdict on a hung job of many ranks, whose traces the real shim wrote over the
simulator. Writing 10,000 takes some minutes and 6 GB, so --keep names a folder in which to leave
them for next time.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measure import BUILD, LIBTRACE, ROOT, TRACEDUMP, ratios, report, seconds_and_kib

BATCH = 20
STALL_S = 0.05
FLAGS_OFFSET = 36  # in a trace's header
LOOKS_FAILED = 8
LATE_RANK = 41
ROUNDS = 5

Command = list[str | Path]
Costs = tuple[list[float], float]  # the seconds of each round, and the peak in MiB


def costs_of(*commands: Command) -> list[Costs]:
    rounds = [[seconds_and_kib(command) for command in commands] for _ in range(ROUNDS)]
    return [
        ([seconds for seconds, _ in runs], max(kib for _, kib in runs) / 1024)
        for runs in zip(*rounds, strict=True)
    ]


def build_job(folder: Path) -> Path:
    compiler: Command = ["gcc", "-O1", "-g", ROOT / "tools/bench/many_ranks.c"]
    nccl, runtime = folder / "libnccl.so.2", BUILD / "sim/runtime/libcudart.so.12"
    subprocess.run([*compiler, "-DSTAND_IN_NCCL", "-shared", "-fPIC", "-o", nccl], check=True)
    subprocess.run([*compiler, nccl, runtime, "-o", folder / "job"], check=True)
    return folder / "job"


def environment(traces: Path) -> dict[str, str]:
    return {
        "LD_LIBRARY_PATH": f"{BUILD}/sim/driver:{BUILD}/sim/runtime",
        "LD_PRELOAD": str(LIBTRACE),
        "LIBTRACE_DIR": str(traces),
        "LIBTRACE_QUIET": "1",
        "LIBTRACE_STALL": str(STALL_S),
        "SIM_BLOCK": "cudaStreamSynchronize:-1:2",
    }


def has_stalled(trace: Path) -> bool:
    with trace.open("rb") as file:
        return bool(os.pread(file.fileno(), 1, FLAGS_OFFSET)[0] & LOOKS_FAILED)


def write_hung_job(job: Path, traces: Path, world: int) -> None:
    """A batch at a time, each in its own folder."""
    for first in range(0, world, BATCH):
        count = min(BATCH, world - first)
        late = first <= LATE_RANK < first + count
        variables = environment(traces / str(first))
        command: Command = [job, str(first), str(count), str(world)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe) as batch:
            assert batch.stdout
            for _ in range(count):
                batch.stdout.readline()
            while sum(map(has_stalled, traces.glob(f"{first}/*.trace"))) < count - late:
                time.sleep(STALL_S)
            time.sleep(2 * STALL_S)


def hung_job(job: Path, folder: Path, world: int) -> Command:
    traces = folder / f"ranks-{world}"
    if not traces.exists():
        write_hung_job(job, traces, world)
    done = subprocess.run([TRACEDUMP, "--json", traces], capture_output=True, check=False)
    verdict = json.loads(done.stdout)
    answer = (verdict["status"], verdict["findings"][0]["ranks"], len(verdict["processes"]))
    if answer != ("hung", [LATE_RANK], world):
        raise SystemExit(f"the verdict on {traces} is wrong: {answer}")
    return [TRACEDUMP, traces]


def time_ranks(job: Path, folder: Path, world: int) -> None:
    (few, _), (many, mib) = costs_of(*(hung_job(job, folder, n) for n in (world // 10, world)))
    report(f"Verdict on {world} ranks, seconds", many, at_most=10)
    report("  peak memory, MiB", [mib], at_most=1024, digits=0)
    report("  time over that for a tenth of the ranks", ratios(many, few), at_most=12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=10_000, help="at least 420")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        time_ranks(build_job(folder), (arguments.keep or folder).resolve(), arguments.ranks)


if __name__ == "__main__":
    main()
