"""Running `tracedump` and reading what it prints."""

import json
import os
import subprocess

from rig.paths import TRACEDUMP

EXIT_CODES = {"ok": 0, "running": 0, "failed": 1, "hung": 1, "unknown": 1}


def tracedump(*arguments, env=None, timeout=60, **options):
    """The CompletedProcess, with text output, whatever its exit code."""
    return subprocess.run(
        [TRACEDUMP, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


def verdict(*arguments, **options):
    """The verdict's JSON, after checking that the exit code goes with its status."""
    done = tracedump("--json", *arguments, **options)
    assert done.returncode in (0, 1), f"tracedump exited with {done.returncode}: {done.stderr}"
    result = json.loads(done.stdout)
    assert done.returncode == EXIT_CODES[result["status"]]
    return result


def calls(*arguments, **options):
    """The objects of `tracedump calls --json`."""
    done = tracedump("calls", "--json", *arguments, **options)
    assert done.returncode == 0, f"tracedump exited with {done.returncode}: {done.stderr}"
    return [json.loads(line) for line in done.stdout.splitlines()]


def findings(result, kind):
    """A verdict's findings of one class, such as "cause"."""
    return [finding for finding in result["findings"] if finding["class"] == kind]
