"""What the benchmarks share: running contenders in turn, and printing their ratios."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEDUMP_BUILD") or ROOT / "build").resolve()
LIBTRACE = BUILD / "libtrace.so"
TRACEDUMP = BUILD / "tracedump"

Command = Sequence[str | int | Path]
Samples = dict[str, list[float]]


def output_of(command: Command, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def json_of(command: Command) -> Any:
    return json.loads(output_of(command))


def seconds_and_kib(command: Command) -> tuple[float, int]:
    """Its wall time and its peak memory, with its output thrown away."""
    began = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    return time.perf_counter() - began, int(done.stderr.split()[-1])


def in_turn(contenders: Mapping[str, Callable[[], float]], rounds: int) -> Samples:
    """Each round runs every contender once, and starts with a different one."""
    names = list(contenders)
    samples: Samples = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the quartiles in brackets."""
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def report(
    measure: str, values: Sequence[float], at_most: float | None = None, digits: int = 2
) -> None:
    text = spread(values, digits) if len(values) > 1 else f"{values[0]:.{digits}f}"
    if at_most is not None:
        verdict = "met" if statistics.median(values) <= at_most else "MISSED"
        text = f"{text:28} at most {at_most:.3g}: {verdict}"
    print(f"{measure:62} {text}", flush=True)
