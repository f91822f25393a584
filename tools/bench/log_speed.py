"""Times `tracedump` against `grep -c NCCL` on large logs, and measures its peak memory.

python3 tools/bench/log_speed.py [--mib 1024]
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK_LINES = 20_000
RANKS = 64


def training_line(chance: random.Random) -> str:
    return (
        f"2026-01-14 09:{chance.randrange(60):02}:{chance.randrange(60):02},123 INFO trainer.py:88 "
        f"step {chance.randrange(10**6)} | loss {chance.random() * 9:.4f} | lr 3.0e-04 | "
        f"{chance.randrange(10**5)} tokens/s | device cuda:{chance.randrange(8)}\n"
    )


def nccl_line(chance: random.Random) -> str:
    rank = chance.randrange(RANKS)
    return (
        f"gpu-{rank // 8}:{400 + rank}:{400 + rank} [{rank % 8}] NCCL INFO AllReduce: opCount "
        f"{chance.randrange(2**20):x} sendbuff 0x7f{chance.randrange(2**40):x} count 4194304 "
        f"datatype 7 op 0 root 0 comm 0x55{chance.randrange(2**40):x} [nranks={RANKS}]\n"
    )


def mixed_line(chance: random.Random) -> str:
    return nccl_line(chance) if chance.random() < 0.1 else training_line(chance)


def warning_line(chance: random.Random) -> str:
    rank = chance.randrange(RANKS)
    return (
        f"gpu-{rank // 8}:{400 + rank}:{900 + rank} [{rank % 8}] transport/net_ib.cc:212 "
        "NCCL WARN NET/IB : mlx5_0:1 Got async error event: GID table change\n"
    )


KINDS: dict[str, Callable[[random.Random], str]] = {
    "training output": training_line,
    "one line in ten from NCCL": mixed_line,
    "all NCCL INFO": nccl_line,
    "all NCCL WARN": warning_line,
}


def write_log(path: Path, line: Callable[[random.Random], str], size: int) -> None:
    chance = random.Random(1)
    block = "".join(line(chance) for _ in range(BLOCK_LINES)).encode()
    with path.open("wb") as log:
        while log.tell() < size:
            log.write(block)
        log.write((ROOT / "tests/logs/vgpu.log").read_bytes())


def measure(command: list[str | Path]) -> tuple[float, bytes]:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    before = os.times()
    # To a pipe, because grep stops at its first match when its output is /dev/null.
    output = subprocess.run(command, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"})
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), output.stdout


def peak_mib(command: list[str | Path]) -> float:
    """Sampled, since getrusage would count the memory of this script from before the exec."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak = int(line.split()[1])
            time.sleep(0.005)
    return peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="the size of each log")
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--tracedump", type=Path, default=ROOT / "build/tracedump")
    options = parser.parse_args()
    print(f"{'log':28} {'grep s':>8} {'tracedump s':>12} {'ratio':>6} {'peak MiB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        for kind, line in KINDS.items():
            write_log(path, line, options.mib << 20)
            grep = min(measure(["grep", "-c", "NCCL", path])[0] for _ in range(options.runs))
            ours, verdict = min(measure([options.tracedump, path]) for _ in range(options.runs))
            if b"cudaMemPoolCreate" not in verdict:
                raise SystemExit(f"{kind}: the failure at the end of the log was not found")
            peak = peak_mib([options.tracedump, path])
            print(f"{kind:28} {grep:8.2f} {ours:12.2f} {ours / grep:6.1f} {peak:9.1f}")


if __name__ == "__main__":
    main()
