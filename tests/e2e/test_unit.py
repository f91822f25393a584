"""Runs each cmocka program under tests/unit/."""

import subprocess

import pytest
from rig.paths import BUILD, ROOT

PROGRAMS = sorted(
    str(source.relative_to(ROOT / "tests").with_suffix(""))
    for source in (ROOT / "tests/unit").rglob("*_test.c")
)


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program):
    done = subprocess.run([BUILD / program], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED" in done.stderr
