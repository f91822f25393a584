"""What tracing costs real PyTorch on the simulator, where only the host's time counts."""

import os
import struct
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from bench.measure import TRACEDUMP, in_turn, json_of, ratios, report
from rig.launcher import TRAIN, Launcher
from rig.turns import train_in_turns

ROUNDS = 21
STEPS = 600

# Of include/format.h: where the header has chunk_size and chunk_count, the directory and its kinds.
CHUNK_FIELDS, DIRECTORY, LIVE, RING = 24, 512, 3, 4

FIRST_OPERATOR = """
import time
began = time.perf_counter()
import torch
torch.ones(1, device="cuda") + 1
print(time.perf_counter() - began)
"""

# The trace file's own pages are left out of what the process holds.
MEMORY = """
import re, runpy, sys
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
smaps = open("/proc/self/smaps").read()
maps = re.findall(r"^\\w+-\\w+ (.*)\\n(?:.*\\n)*?Rss: *(\\d+)", smaps, re.M)
print(sum(int(kib) for name, kib in maps if not name.endswith(".trace")))
"""


def start(job: Any, script: str | Path, *arguments: object, traced: bool, shut: str = "") -> Any:
    env = {"LIBTRACE_QUIET": 1, "LIBTRACE_DISABLE": shut, "PYTHONHASHSEED": 0}
    return job.torch(script, *arguments, traced=traced, env=env, timeout=600, wait=False)


def last_line(job: Any, script: str | Path, *arguments: object, traced: bool) -> str:
    run = start(job, script, *arguments, traced=traced)
    return str(run.wait().succeeded().output.splitlines()[-1])


def ring_bytes_per_call(traces: Path) -> float:
    (file,) = traces.iterdir()
    data = file.read_bytes()
    size, count = struct.unpack_from("<II", data, CHUNK_FIELDS)
    used = live_calls = 0
    for index, kind in enumerate(data[DIRECTORY : DIRECTORY + count]):
        if kind == RING:
            used += struct.unpack_from("<4xI", data, index * size)[0]
        elif kind == LIVE:
            live_calls += struct.unpack_from("<32xQ", data, index * size)[0] >> 24
    stats = json_of([TRACEDUMP, "stats", "--json", traces])
    if stats["lost_calls"]:
        raise RuntimeError("calls were lost")
    calls = sum(row["count"] for row in stats["functions"])
    report("Calls a step", [calls / STEPS], digits=0)
    return float(used / (calls - live_calls))


def main() -> None:
    # One core for the job and the shim's thread, so that compression counts.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        job = Launcher(Path(name))
        run = start(job, TRAIN, "--steps", STEPS, traced=True).wait().succeeded()
        report("Bytes a call in the ring", [ring_bytes_per_call(run.traces)], 2)

        # With getproc shut, the calls that the simulated runtime makes into its driver are unseen.
        starters = {
            "on": partial(start, job, TRAIN, traced=True),
            "outer": partial(start, job, TRAIN, traced=True, shut="getproc"),
            "off": partial(start, job, TRAIN, traced=False),
        }
        _, steps = train_in_turns(starters, turns=60, steps_a_turn=20)
        report("Transformer step untraced, ms", [1000 * seconds for seconds in steps["off"]])
        report("Transformer step, traced / untraced", ratios(steps["on"], steps["off"]), 1.05, 3)
        report("The same with getproc shut", ratios(steps["outer"], steps["off"]), digits=3)

        starts = in_turn(
            {
                "on": lambda: float(last_line(job, FIRST_OPERATOR, traced=True)),
                "off": lambda: float(last_line(job, FIRST_OPERATOR, traced=False)),
            },
            ROUNDS,
        )
        report(
            "import torch and one operator, traced / untraced",
            ratios(starts["on"], starts["off"]),
            1.03,
            3,
        )

        for count in (STEPS, 10 * STEPS):
            on, off = (
                int(last_line(job, MEMORY, TRAIN, "--steps", count, traced=traced))
                for traced in (True, False)
            )
            report(f"MiB beyond the trace file, {count} steps", [(on - off) / 1024], 16, 1)


if __name__ == "__main__":
    main()
