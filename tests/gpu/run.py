"""Runs the tests here whose names hold any of the arguments, or all: several at once, and then
those that need the GPU to themselves."""

import multiprocessing
import os
import sys
import time
import unittest
from collections import Counter
from pathlib import Path

from on_gpu import look_for_gpu

MOST_AT_ONCE = 8


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def run_one(index):
    began, result = time.monotonic(), unittest.TestResult()
    TESTS[index].run(result)
    problems = [text for _, text in result.errors + result.failures]
    outcome = "failed" if problems else "skipped" if result.skipped else "passed"
    details = problems + [reason for _, reason in result.skipped]
    print(f"{outcome} {TESTS[index].id()} {time.monotonic() - began:.0f} s", *details, flush=True)
    return outcome


TESTS = [
    test
    for test in each_test(unittest.defaultTestLoader.discover(str(Path(__file__).parent)))
    if any(word in test.id() for word in sys.argv[1:] or [""])
]

if __name__ == "__main__":
    start = time.monotonic()
    look_for_gpu()  # once, for the workers to inherit
    alone = [index for index, test in enumerate(TESTS) if getattr(test, "alone", False)]
    together = [index for index in range(len(TESTS)) if index not in alone]
    with multiprocessing.get_context("fork").Pool(min(MOST_AT_ONCE, os.cpu_count())) as pool:
        counts = Counter(pool.map(run_one, together, chunksize=1))
    counts.update(map(run_one, alone))
    summary = ", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "skipped"))
    print(f"{summary} in {time.monotonic() - start:.0f}s")
    sys.exit(counts["failed"] > 0)
