"""Runs each cmocka program under tests/unit/."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TRACEDUMP_BUILD", ROOT / "build"))
PROGRAMS = sorted(
    str(source.relative_to(ROOT / "tests").with_suffix(""))
    for source in (ROOT / "tests/unit").rglob("*_test.c")
)


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program):
    done = subprocess.run([BUILD / program], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED" in done.stderr
