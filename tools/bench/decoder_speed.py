"""Times the decoder on traces that the real shim wrote, over the simulator (`make all sim` first).

python3 tools/bench/decoder_speed.py ranks [--ranks 10000]   the verdict on a hung job
python3 tools/bench/decoder_speed.py calls [--calls 2000000] `calls` against `uftrace replay`
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEDUMP_BUILD", ROOT / "build"))
TRACEDUMP = BUILD / "tracedump"
BATCH = 20
STALL_S = 0.05
FLAGS_OFFSET = 36  # in a trace's header
LOOKS_FAILED = 8
LATE_RANK = 41
REPEATS = 3

Command = list[str | Path]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.cpu_seconds:6.2f} s of CPU {self.mib:6.0f} MiB"


def cost_of(command: Command, folder: Path) -> Cost:
    """Through GNU time: a child of this process would start with Python's own peak memory."""
    report = folder / "time"
    timed: Command = ["time", "-o", report, "-f", "%e %U %S %M", *command]
    subprocess.run(timed, stdout=subprocess.DEVNULL, check=False)
    seconds, user, system, kib = map(float, report.read_text().splitlines()[-1].split())
    return Cost(seconds, user + system, kib / 1024)


def compare(commands: dict[str, Command], folder: Path) -> list[Cost]:
    """Runs them in turn, several times over, and prints each one's median."""
    rounds = [[cost_of(command, folder) for command in commands.values()] for _ in range(REPEATS)]
    medians = []
    for name, costs in zip(commands, zip(*rounds, strict=True), strict=True):
        medians.append(
            Cost(
                statistics.median(cost.seconds for cost in costs),
                statistics.median(cost.cpu_seconds for cost in costs),
                max(cost.mib for cost in costs),
            )
        )
        print(f"{name:32}{medians[-1]}")
    return medians


def build_job(folder: Path) -> Path:
    compiler: Command = ["gcc", "-O1", "-g", ROOT / "tools/bench/decoder_job.c"]
    nccl, runtime = folder / "libnccl.so.2", BUILD / "sim/runtime/libcudart.so.12"
    subprocess.run([*compiler, "-DSTAND_IN_NCCL", "-shared", "-fPIC", "-o", nccl], check=True)
    subprocess.run([*compiler, nccl, runtime, "-o", folder / "job"], check=True)
    return folder / "job"


def environment(traces: Path | None = None, **more: str) -> dict[str, str]:
    libraries = f"{BUILD}/sim/driver:{BUILD}/sim/runtime"
    variables = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": libraries, "LIBTRACE_QUIET": "1"}
    if traces:
        variables |= {"LD_PRELOAD": str(BUILD / "libtrace.so"), "LIBTRACE_DIR": str(traces)}
    return variables | more


def has_stalled(trace: Path) -> bool:
    with trace.open("rb") as file:
        return bool(os.pread(file.fileno(), 1, FLAGS_OFFSET)[0] & LOOKS_FAILED)


def write_hung_job(job: Path, traces: Path, world: int) -> None:
    """A batch at a time, each in its own folder."""
    for first in range(0, world, BATCH):
        count = min(BATCH, world - first)
        late = first <= LATE_RANK < first + count
        variables = environment(
            traces / str(first), LIBTRACE_STALL=str(STALL_S), SIM_BLOCK="cudaStreamSynchronize:-1:2"
        )
        command: Command = [job, "ranks", str(first), str(count), str(world)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe) as batch:
            assert batch.stdout
            for _ in range(count):
                batch.stdout.readline()
            while sum(map(has_stalled, traces.glob(f"{first}/*.trace"))) < count - late:
                time.sleep(STALL_S)
            time.sleep(2 * STALL_S)


def time_ranks(job: Path, folder: Path, world: int) -> None:
    commands: dict[str, Command] = {}
    for size in (world // 10, world):
        traces = folder / f"ranks-{size}"
        if not traces.exists():
            write_hung_job(job, traces, size)
        done = subprocess.run([TRACEDUMP, "--json", traces], capture_output=True, check=False)
        verdict = json.loads(done.stdout)
        answer = (verdict["status"], verdict["findings"][0]["ranks"], len(verdict["processes"]))
        if answer != ("hung", [LATE_RANK], size):
            raise SystemExit(f"the verdict on {traces} is wrong: {answer}")
        gib = sum(path.stat().st_size for path in traces.rglob("*.trace")) / 2**30
        commands[f"{size} ranks, {gib:.1f} GiB"] = [TRACEDUMP, traces]
    small, large = compare(commands, folder)
    print(f"ten times the ranks take {large.seconds / small.seconds:.1f} times as long")


def time_calls(job: Path, folder: Path, count: int) -> None:
    """Both tools record the job's own runtime calls, with their arguments and results."""
    commands: dict[str, Command] = {}
    for size in (count // 10, count):
        traces = folder / f"calls-{size}"
        variables = environment(traces, LIBTRACE_SIZE="128M", LIBTRACE_DISABLE="dlsym,getproc")
        subprocess.run([job, "calls", str(size)], env=variables, check=True)
        done = subprocess.run(
            [TRACEDUMP, "stats", "--json", traces], capture_output=True, check=True
        )
        held = sum(row["count"] for row in json.loads(done.stdout)["functions"])
        commands[f"tracedump calls, {held}"] = [TRACEDUMP, "calls", traces]
    data = folder / "uftrace"
    record: Command = ["uftrace", "record", "--force", "-d", data, "-R", "cuda.*@retval"]
    record += ["-A", "cudaGetDevice@arg1", "-A", "cudaMemsetAsync@arg1,arg2,arg3,arg4"]
    subprocess.run([*record, job, "calls", str(count)], env=environment(), check=True)
    commands[f"uftrace replay, {count}"] = ["uftrace", "replay", "--no-pager", "-d", data]
    _, ours, theirs = compare(commands, folder)
    ratio = (held / ours.seconds) / (count / theirs.seconds)
    print(f"tracedump lists {ratio:.1f} times as many calls a second")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["ranks", "calls"])
    parser.add_argument("--ranks", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=2_000_000)
    parser.add_argument(
        "--keep", type=Path, help="a folder to keep the ranks' traces in, and reuse"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if arguments.what == "calls":
            time_calls(build_job(folder), folder, arguments.calls)
            return
        folder = (arguments.keep or folder).resolve()
        folder.mkdir(exist_ok=True)
        time_ranks(build_job(folder), folder, arguments.ranks)


if __name__ == "__main__":
    main()
