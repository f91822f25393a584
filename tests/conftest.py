"""Fixtures for every end-to-end test."""

import pytest

pytest.register_assert_rewrite("rig")

from rig.launcher import Launcher  # noqa: E402


@pytest.fixture
def job(tmp_path):
    """Starts jobs, and ends those that are still running when the test is over."""
    launcher = Launcher(tmp_path)
    yield launcher
    launcher.close()


@pytest.fixture(scope="module")
def module_job(tmp_path_factory):
    """The same, for runs and programs that several tests share."""
    launcher = Launcher(tmp_path_factory.mktemp("jobs"))
    yield launcher
    launcher.close()
