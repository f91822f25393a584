"""Jobs that hang, and ways to tamper with their traces."""

import struct
import time

from rig.paths import JOBS

STALL_S = 0.3

# In struct trace_header.
CHUNK_SIZE_AT = 24
PID_AT = 40
START_UNIX_NS_AT = 64

CHUNK_HEADER_SIZE = 32
CHUNKS_OF_RECORDS = (1, 2)
CHUNK_OF_OPERATIONS = 5
RECORDS_OF_COLLECTIVES = range(16, 32)


def start(job, script, version="2.25.1", ranks=4, env=None, **options):
    env = {"LIBTRACE_STALL": STALL_S} | (env or {})
    return job.nccl(version, script, ranks=ranks, env=env, wait=False, **{"timeout": 15} | options)


def hung(job, script, rule, at_fault, **options):
    """Starts the NCCL job, and returns it alive once its cause is that rule, for those ranks."""
    return await_cause(start(job, script, **options), rule, at_fault)


def await_cause(run, rule, at_fault):
    """On a busy machine a job also stalls on its way, so the verdict must have stopped changing."""
    seen = []

    def has_settled():
        time.sleep(STALL_S / 2)
        findings = run.verdict()["findings"]
        seen.append([(f["class"], f["rule"], f["ranks"], states(f)) for f in findings])
        causes = [finding[1:3] for finding in seen[-1] if finding[0] == "cause"]
        return causes == [(rule, at_fault)] and seen[-2:-1] == seen[-1:]

    run.wait_for(": stall: ")
    try:
        run.wait_for(has_settled)
    except TimeoutError as error:
        raise AssertionError(f"The cause is not {rule} for {at_fault}: {seen[-1]}") from error
    return run


def states(finding):
    """What each group of ranks is doing, by the tuple of those ranks."""
    return {tuple(group["ranks"]): group["state"] for group in finding["groups"]}


def line_of(file, text):
    """Where a test job has that text, as "collectives.c:12"."""
    path = JOBS / file
    lines = path.read_text().splitlines()
    return f"{path.name}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def trace_of(folder, pid):
    return next(
        path
        for path in folder.glob("*.trace")
        if struct.unpack_from("I", path.read_bytes(), PID_AT) == (pid,)
    )


def shift_clock(trace, seconds):
    data = bytearray(trace.read_bytes())
    [start_ns] = struct.unpack_from("Q", data, START_UNIX_NS_AT)
    struct.pack_into("Q", data, START_UNIX_NS_AT, start_ns + seconds * 10**9)
    trace.write_bytes(data)


def _words_of_collectives(data):
    [chunk_size] = struct.unpack_from("I", data, CHUNK_SIZE_AT)
    for chunk in range(chunk_size, len(data), chunk_size):
        kind, used = struct.unpack_from("II", data, chunk)
        at = chunk + CHUNK_HEADER_SIZE
        end = at + used
        if kind == CHUNK_OF_OPERATIONS:
            yield from range(at, end, 4)
        while kind in CHUNKS_OF_RECORDS and at < end:
            record, size = struct.unpack_from("HH", data, at)
            if record in RECORDS_OF_COLLECTIVES:
                yield from range(at + 4, at + min(size, 128), 4)
            at += size


def damage_collectives(data, randomness):
    """A copy of a trace with a few of those words changed, mostly to values that look right."""
    words = list(_words_of_collectives(data))
    damaged = bytearray(data)
    for at in randomness.sample(words, randomness.randrange(12)):
        value = randomness.choice([0, 1, 2, 3, 4, 5, 2**22, 2**31, 2**32 - 1])
        struct.pack_into("I", damaged, at, value)
    return damaged
