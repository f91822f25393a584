"""The verdict on a large log against `grep -c NCCL`, and its peak memory."""

import argparse
import functools
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import measure

BLOCK_LINES = 20_000
RANKS = 64
RATIO_LIMIT = 3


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
        log.write((measure.ROOT / "tests/logs/vgpu.log").read_bytes())


def seconds(command: list[str | Path]) -> float:
    """Through a pipe, because grep stops at its first match when its output is /dev/null."""
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"})
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="the size of each log")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        verdict: list[str | Path] = [measure.TRACEDUMP, path]
        for kind, line in KINDS.items():
            write_log(path, line, options.mib << 20)
            if b"cudaMemPoolCreate" not in subprocess.run(verdict, stdout=subprocess.PIPE).stdout:
                raise SystemExit(f"{kind}: the failure at the end of the log was not found")
            contenders = {
                "grep": functools.partial(seconds, ["grep", "-c", "NCCL", path]),
                "tracedump": functools.partial(seconds, verdict),
            }
            samples = measure.in_turn(contenders, options.rounds)
            ratios = measure.ratios(samples["tracedump"], samples["grep"])
            measure.report(f"{kind}: seconds", samples["tracedump"])
            measure.report(f"{kind}: ratio to grep -c NCCL", ratios, RATIO_LIMIT, digits=1)
            peak_mib = measure.seconds_and_kib(verdict)[1] / 1024
            measure.report(f"{kind}: peak MiB", [peak_mib], digits=1)


if __name__ == "__main__":
    main()
