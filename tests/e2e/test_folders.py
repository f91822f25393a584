"""How much disk traces take, and how they reach a folder that cannot hold a live file."""

import contextlib
import os
import signal
import subprocess
import time

import pytest
from rig import decoder
from rig.writer import numbers, process, resume, warnings, write

FIRST_SIZE = 256 << 10
FIVE_TRACES = {"LIBTRACE_SIZE": "256K", "LIBTRACE_DIR_SIZE": 5 * FIRST_SIZE}


def pids_in(folder):
    return {int(file.stem.split("-")[-2]) for file in folder.glob("*-*-*.trace")}


def test_a_trace_starts_small_and_takes_real_space(job):
    (file,) = write(job, "calls=100").succeeded().traces.iterdir()
    assert file.stat().st_size == FIRST_SIZE <= file.stat().st_blocks * 512


def test_the_default_folder_is_private(job, tmp_path):
    write(job, "calls", env={"LIBTRACE_DIR": None, "TMPDIR": tmp_path}).succeeded()
    folder = tmp_path / f"libtrace-{os.geteuid()}"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert decoder.verdict(env={"TMPDIR": str(tmp_path)})["status"] == "ok"


def test_pruning_spares_failures_the_living_and_other_files(job, tmp_path):
    folder = tmp_path / "shared"
    folder.mkdir()
    (folder / "notes.trace").write_bytes(b"not ours" * 100_000)

    def start(steps, **options):
        return write(job, steps, traces=folder, env=FIVE_TRACES, **options)

    living = start("calls await", wait=False)
    living.wait_for("waiting")
    healthy = [start("calls").processes[0].pid for _ in range(2)]
    failed = [start("fail=700 exit=1").processes[0].pid for _ in range(8)]
    last = start("calls").processes[0].pid
    left = pids_in(folder)
    assert left == {living.processes[0].pid, failed[0], failed[-2], failed[-1], last}
    assert not left & set(healthy) and (folder / "notes.trace").exists()
    resume(living).succeeded()


def test_in_a_pod_a_folder_off_any_volume_is_pointed_out(job, tmp_path):
    on_root = tmp_path.stat().st_dev == os.stat("/").st_dev
    run = write(job, "calls", env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"})
    assert run.output.count("is not on a volume") == on_root


@pytest.fixture
def fuse(tmp_path):
    """A real FUSE mount, its server, and the folder behind it."""
    behind, mount = tmp_path / "behind", tmp_path / "mount"
    behind.mkdir()
    mount.mkdir()
    server = subprocess.Popen(["bindfs", "-f", "--no-allow-other", behind, mount])
    while not os.path.ismount(mount):
        assert server.poll() is None, "bindfs could not mount"
        time.sleep(0.01)
    yield mount, server, behind
    server.send_signal(signal.SIGCONT)
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(10)
    server.kill()


@pytest.mark.slow
def test_a_remote_folder_gets_a_stub_and_then_everything(job, fuse, tmp_path):
    mount, _, behind = fuse
    run = write(job, "calls await paced=50000", traces=mount, env={"TMPDIR": tmp_path}, wait=False)
    run.wait_for(lambda: list(behind.glob("*.trace")))
    assert run.verdict()["status"] == "running"
    with open(f"/proc/{run.processes[0].pid}/maps") as maps:
        assert str(mount) not in maps.read()
    assert warnings(resume(run).succeeded()) == []
    assert process(run)["ending"] == "exited"
    assert numbers(run.calls("--last", 1)) == [50000]
    assert len(list(behind.iterdir())) == 1
    assert not list(tmp_path.glob("libtrace-*/*")), "the live file should go once it is published"


@pytest.mark.slow
def test_a_failure_is_published_before_its_call_returns(job, fuse, tmp_path):
    run = write(job, "calls=10 fail=700 signal=9", traces=fuse[0], env={"TMPDIR": tmp_path})
    call = run.cause()["call"]
    assert (call["code"], call["args"]["N"]) == (700, 10)


@pytest.mark.slow
def test_a_stalled_server_does_not_stop_the_job(job, fuse, tmp_path):
    mount, server, _ = fuse
    server.send_signal(signal.SIGSTOP)
    run = write(job, "fail=1 fail=2 fail=700 calls=1000", traces=mount, env={"TMPDIR": tmp_path})
    assert len(warnings(run.succeeded())) == 1 and "does not answer" in warnings(run)[0]
    (local,) = tmp_path.glob("libtrace-*")
    assert numbers(decoder.calls("--last", 1, local)) == [1002]
