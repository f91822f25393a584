"""Times an empty ibv_poll_cq with and without the shim, on the simulated libibverbs.

make all sim && python3 tools/bench/poll_speed.py
"""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(os.environ.get("TRACEDUMP_BUILD", Path(__file__).resolve().parents[2] / "build"))
POLLS = 300_000_000
ROUNDS = 5


def ns_per_poll(preload: str) -> float:
    with tempfile.TemporaryDirectory() as traces:
        env = {"LD_PRELOAD": preload, "LD_LIBRARY_PATH": str(BUILD / "sim/host")}
        env |= {"LIBTRACE_DIR": traces, "LIBTRACE_QUIET": "1"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run([BUILD / "sim/host/verbs_job", "0", str(POLLS), "0"], env=env, check=True)
        return (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) * 1e9 / POLLS


def main() -> None:
    rounds = [(ns_per_poll(""), ns_per_poll(str(BUILD / "libtrace.so"))) for _ in range(ROUNDS)]
    plain, traced = (min(times) for times in zip(*rounds, strict=True))
    print(f"empty poll: {plain:.1f} ns untraced, {traced:.1f} ns traced ({traced / plain:.2f}x)")


if __name__ == "__main__":
    main()
