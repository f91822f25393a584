"""`tracedump run`."""

import os
import shutil
import signal
import subprocess

import pytest
from rig.decoder import tracedump, verdict
from rig.paths import BUILD, LIBTRACE, TRACEDUMP

PROGRAM = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <cuda.h>
int main(int argc, char **argv)
{
    if (chdir("/") != 0 || cuInit(0) != CUDA_SUCCESS)
        return 7;
    puts("ready");
    fflush(stdout);
    if (argc > 1 && strcmp(argv[1], "wait") == 0)
        pause();
    return argc > 1 ? raise(atoi(argv[1])) : 0;
}
"""


@pytest.fixture(scope="module")
def program(module_job):
    return module_job.compile(PROGRAM, cuda=12)


@pytest.fixture
def env(tmp_path):
    return {
        "TMPDIR": str(tmp_path),
        "LIBTRACE_DIR": "",
        "LIBTRACE_QUIET": "1",
        "LD_LIBRARY_PATH": f"{BUILD}/sim/driver:{BUILD}/sim/runtime",
    }


def test_a_healthy_command_is_traced_and_left_alone(program, env):
    done = tracedump("run", "--", program, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ready\n", "")
    assert verdict(env=env)["status"] == "ok"


def test_a_failure_gets_its_verdict_on_stderr_and_keeps_its_status(program, env):
    done = tracedump("run", program, env=env | {"SIM_FAIL": "cuInit:100"})
    assert (done.returncode, done.stdout) == (7, "")
    assert "cuInit returned CUDA_ERROR_NO_DEVICE (100)" in done.stderr
    [process] = verdict(done.stderr.split()[-1])["processes"]
    assert process["exit_status"] == 7


def test_a_failure_that_a_wrapper_swallows_is_still_told(program, env):
    done = tracedump("run", "sh", "-c", f"{program}; true", env=env | {"SIM_FAIL": "cuInit:100"})
    assert (done.returncode, "CUDA_ERROR_NO_DEVICE" in done.stderr) == (0, True)


def test_the_signal_that_killed_it_is_written_into_the_trace(program, env):
    assert tracedump("run", program, int(signal.SIGKILL), env=env).returncode == 137
    [process] = verdict(env=env)["processes"]
    assert (process["ending"], process["signal"]) == ("signalled", signal.SIGKILL)


def test_signals_are_passed_on(program, env):
    command = [TRACEDUMP, "run", program, "wait"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        assert run.stdout.readline() == b"ready\n"
        run.terminate()
        assert run.wait(60) == 128 + signal.SIGTERM
    assert verdict(env=env)["processes"][0]["signal"] == signal.SIGTERM


def test_a_given_folder_is_used_and_its_older_traces_are_ignored(program, env, tmp_path):
    env |= {"LIBTRACE_DIR": "traces"}
    tracedump("run", program, env=env | {"SIM_FAIL": "cuInit:100"}, cwd=tmp_path)
    assert len(list(tmp_path.glob("traces/*.trace"))) == 1
    done = tracedump("run", "false", env=env, cwd=tmp_path)
    assert (done.returncode, "FAILED" in done.stderr) == (1, False)


def test_runs_share_the_default_folders_budget(program, env, tmp_path):
    env |= {"LIBTRACE_SIZE": "256K", "LIBTRACE_DIR_SIZE": "1M"}
    folder = tmp_path / f"libtrace-{os.getuid()}"

    def new_trace(*command, **settings):
        before = set(folder.rglob("*.trace"))
        subprocess.run(command, env=env | settings, capture_output=True, timeout=60)
        [trace] = set(folder.rglob("*.trace")) - before
        return trace

    failed = new_trace(TRACEDUMP, "run", program, SIM_FAIL="cuInit:100")
    kept = new_trace(TRACEDUMP, "run", program, LIBTRACE_DIR=str(folder / "kept"))
    new_trace(program, LD_PRELOAD=str(LIBTRACE))
    healthy = [new_trace(TRACEDUMP, "run", program) for _ in range(4)]
    assert set(folder.rglob("*.trace")) == {failed, kept, *healthy[1:]}
    last = new_trace(program, LD_PRELOAD=str(LIBTRACE))
    assert set(folder.rglob("*.trace")) == {failed, kept, *healthy[2:], last}


def test_folders_of_ones_own_keep_their_own_budgets(program, env, tmp_path):
    env |= {"LIBTRACE_SIZE": "256K", "LIBTRACE_DIR_SIZE": "256K"}
    for name in ("run-1", "run-2", "run-3", "."):
        tracedump("run", program, env=env | {"LIBTRACE_DIR": str(tmp_path / "jobs" / name)})
    assert len(list(tmp_path.rglob("*.trace"))) == 4


def test_folders_of_old_runs_go_once_they_are_empty(env, tmp_path):
    folder = tmp_path / f"libtrace-{os.getuid()}"
    for name in ("run-old", "run-new", "run-full/file", "other"):
        (folder / name).mkdir(parents=True)
    for name in ("run-old", "run-full", "other"):
        os.utime(folder / name, (0, 0))
    assert tracedump("run", "true", env=env).returncode == 0
    assert {path.name for path in folder.iterdir()} == {"run-new", "run-full", "other"}


def test_a_command_with_no_gpu_call_leaves_one_line_and_no_folder(env, tmp_path):
    done = tracedump("run", "sh", "-c", "cat; exit 3", env=env, input="passed on")
    assert (done.returncode, done.stdout) == (3, "passed on")
    assert (
        done.stderr
        == "tracedump: sh exited with status 3, and left no trace: no GPU call was seen\n"
    )
    assert list(tmp_path.glob("libtrace-*/*")) == []


def test_a_command_that_cannot_start_has_the_shells_status(env, tmp_path):
    assert tracedump("run", tmp_path / "gone", env=env).returncode == 127
    assert tracedump("run", tmp_path, env=env).returncode == 126


def test_a_default_folder_that_is_a_link_is_refused(env, tmp_path):
    (tmp_path / f"libtrace-{os.getuid()}").symlink_to(tmp_path)
    done = tracedump("run", "true", env=env)
    assert (done.returncode, "cannot make a folder" in done.stderr) == (2, True)


def test_it_works_from_an_installation_whose_path_has_a_space(program, env, tmp_path):
    prefix = tmp_path / "my tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib/tracedump").mkdir(parents=True)
    command = [shutil.copy(TRACEDUMP, prefix / "bin"), "run", program]
    alone = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (alone.returncode, "cannot find libtrace.so" in alone.stderr) == (2, True)
    shutil.copy(LIBTRACE, prefix / "lib/tracedump")
    subprocess.run(command, env=env, capture_output=True, check=True, timeout=60)
    assert verdict(env=env)["status"] == "ok"
