"""Runs tests/jobs/shim/writer.c, and checks the traces that it leaves."""

import os

from rig.paths import BUILD

SHIM_JOBS = BUILD / "shim_jobs"
WRITER = SHIM_JOBS / "writer"
NO_DRIVER = SHIM_JOBS / "libnodriver.so"
NUMBERED = "cuMemsetD32"

# `make soak` runs the long tests at their full size.
SOAK = bool(os.environ.get("TRACEDUMP_SOAK"))


def write(job, steps, *, under=(), **options):
    return job.run([*under, WRITER, *steps.split()], **options)


def process(run):
    (only,) = run.verdict()["processes"]
    return only


def warnings(run):
    return [line for line in run.output.splitlines() if "]: warning: " in line]


def resume(run):
    """Lets the step `await` go on, and waits for the end."""
    (run.folder / "go").touch()
    return run.wait()


def numbers(calls):
    return [call["args"]["N"] for call in calls if call["function"] == NUMBERED and call["args"]]
