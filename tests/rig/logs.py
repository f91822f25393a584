"""Text logs for tests. Those in tests/logs/ are made up, in real programs' formats."""

from rig import decoder
from rig.paths import ROOT


def sample(name):
    return (ROOT / "tests/logs" / f"{name}.log").read_text()


def verdict(folder, *logs):
    """The verdict on logs that are given as text or bytes."""
    return decoder.verdict(*write(folder, *logs))


def write(folder, *logs):
    paths = [folder / f"job{index}.log" for index in range(len(logs))]
    for path, log in zip(paths, logs, strict=True):
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
    return paths


def text(folder, *logs):
    """The verdict as a person reads it, on one line so that wrapping does not matter."""
    return " ".join(decoder.tracedump(*write(folder, *logs)).stdout.split())


def only_cause(result):
    causes = decoder.findings(result, "cause")
    assert len(causes) == 1, result
    return causes[0]


def call_of(finding):
    call = finding["call"]
    return call["function"], call["code"], call["source"]
