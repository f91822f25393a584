"""An outside suite, CPython's own, gives the same results under a shim that is recording."""

from xml.etree import ElementTree

import pytest
from rig import mocks

pytestmark = pytest.mark.slow

PYTHON = "/usr/bin/python3"  # the one whose tests python3-full installs
SUITES = ["test_ctypes", "test_threading", "test_subprocess", "test_signal", "test_fork1"]
# Fails now and then without the shim too: https://github.com/python/cpython/issues/110647
RACY = "test_stress_modifying_handlers"


def outcomes(run):
    cases = ElementTree.parse(run.folder / "results.xml").iter("testcase")
    marks = ("skipped", "failure", "error")
    return {
        case.get("name"): next((child.tag for child in case if child.tag in marks), "passed")
        for case in cases
    }


def test_cpython_gives_the_same_results(job):
    # It makes a GPU call as each process starts, so each has a trace and the shim's thread.
    caller = mocks.plugin(mocks.library(job.folder, "libdriver.so"), "-DCALLS_WHILE_LOADING")
    command = [PYTHON, "-m", "test", "-j3", "-i", RACY, "--junit-xml", "results.xml", *SUITES]
    options = {"preload": [caller], "env": {"LIBTRACE_QUIET": 1}, "timeout": 280}
    plain, traced = [job.start(command, traced=traced, **options) for traced in (False, True)]
    expected = outcomes(plain.wait())
    assert list(expected.values()).count("passed") > 800, plain.output
    assert outcomes(traced.wait()) == expected, traced.output
    assert len(list(traced.traces.iterdir())) > 100
