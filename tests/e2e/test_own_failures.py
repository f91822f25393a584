"""When the shim itself is in trouble, it warns once and the job goes on."""

import errno
import shutil

import pytest
from rig.writer import NUMBERED, SHIM_JOBS, WRITER, numbers, process, resume, warnings, write


def in_tmpfs(folder, options, then=":"):
    """A command prefix that mounts a tmpfs which only the job sees, and runs `then` after it."""
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} none {folder} && "$@" && {then}'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]


def went_on(run, *words):
    assert run.succeeded().output.endswith("done\n")
    assert len(warnings(run)) == (1 if words else 0), run.output
    assert all(word in warnings(run)[0] for word in words), run.output


def test_a_folder_that_cannot_be_made(job, tmp_path):
    (tmp_path / "file").touch()
    went_on(write(job, "calls=1000", traces=tmp_path / "file/x"), "file/x", "Not a directory")


@pytest.mark.slow
def test_a_read_only_folder(job, tmp_path):
    run = write(job, "calls=1000", under=in_tmpfs(tmp_path / "ro", "ro"), traces=tmp_path / "ro")
    went_on(run, "Read-only file system")


@pytest.mark.slow
def test_a_full_disk(job, tmp_path):
    disk = tmp_path / "disk"
    run = write(job, "calls=1000", under=in_tmpfs(disk, "size=64k"), traces=disk)
    went_on(run, "No space left")


@pytest.mark.slow
def test_a_disk_that_fills_keeps_the_newest_calls_and_a_late_failure(job, tmp_path):
    disk = tmp_path / "disk"
    under = in_tmpfs(disk, "size=1500k", then=f"cp -r {disk} {tmp_path}/saved")
    run = write(job, "calls=1000000 fail=700", under=under, traces=disk)
    assert len(warnings(run)) == 1 and "cannot grow" in warnings(run)[0]
    run.succeeded().traces = tmp_path / "saved"
    assert numbers(run.calls("--last", 2)) == [999999, 1000000]
    assert run.cause()["call"]["code"] == 700


def test_a_folder_that_vanishes(job):
    run = write(job, "calls await calls=300000", wait=False)
    run.wait_for("waiting")
    shutil.rmtree(run.traces)
    went_on(resume(run), "cannot grow", "No such file")


@pytest.mark.parametrize(("limit", "word"), [(1000, "untraced"), (600_000, "cannot grow")])
def test_a_file_size_limit_brings_no_signal(job, limit, word):
    went_on(write(job, "calls=300000", under=["prlimit", f"--fsize={limit}"]), word)


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS])
@pytest.mark.parametrize(
    "call",
    ["fallocate", "process_vm_readv", "madvise", "prctl", "statfs", "getdents", "uname", "ppoll"],
)
def test_a_refused_system_call_that_has_another_way(job, call, error):
    run = write(job, "fail=1 paced=30000", under=[SHIM_JOBS / "refuse", call, error])
    went_on(run)
    assert numbers(run.calls("--last", 1)) == [30000]


@pytest.mark.parametrize("call", ["shared_mmap", "lazy_mmap"])
def test_a_refused_mapping(job, call):
    run = write(job, "calls=1000", under=[SHIM_JOBS / "refuse", call, errno.EPERM])
    went_on(run, "Operation not permitted")
    assert not list(run.traces.glob("*"))


def test_without_a_thread_it_still_compresses(job):
    run = write(job, "calls=30000", under=[SHIM_JOBS / "refuse", "threads", errno.EPERM])
    went_on(run, "cannot start a thread")
    assert process(run)["calls_dropped"] == 0
    assert numbers(run.calls()) == list(range(30000))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LIBTRACE_SIZE", "big"),
        ("LIBTRACE_SIZE", "1K"),
        ("LIBTRACE_SIZE", "-4M"),
        ("LIBTRACE_DIR_SIZE", "4 gigs"),
        ("LIBTRACE_STALL", "soon"),
        ("LIBTRACE_STALL", "0"),
        ("LIBTRACE_DISABLE", "exports,windows"),
        ("LIBTRACE_QUIET", "loud"),
        ("LIBTRACE_INJECT", "cuMemsetD32"),
        ("LIBTRACE_INJECT", "cuMemsetD32:1,cuInit:x"),
        ("LIBTRACE_INJECT", "cuMemsetD23:1"),
    ],
)
def test_a_bad_variable_gets_one_warning_and_the_default(job, variable, value):
    run = write(job, "calls=2", env={variable: value})
    went_on(run, f"{variable}={value}")
    assert [call["code"] for call in run.calls()] == [0, 0]


@pytest.mark.parametrize("size", ["512K", "512k", "512Ki", "512KiB", "0.5M", "524288"])
def test_sizes_as_people_write_them(job, size):
    run = write(job, "calls=300000", env={"LIBTRACE_SIZE": size})
    went_on(run)
    assert [file.stat().st_size for file in run.traces.iterdir()] == [512 << 10]


@pytest.mark.parametrize("value", ["1", "exports"])
def test_disabled_leaves_nothing(job, value):
    run = write(job, "calls fail=700", env={"LIBTRACE_DISABLE": value}).succeeded()
    assert run.output == "done\n" and not run.traces.exists()


def test_quiet_still_records(job):
    run = write(job, "fail=700", env={"LIBTRACE_QUIET": 1}).succeeded()
    assert run.output == "done\n"
    assert [call["code"] for call in run.calls()] == [700]


def test_injection_from_the_nth_use(job):
    run = write(job, "calls=4", env={"LIBTRACE_INJECT": f"cuInit:3,{NUMBERED}:801:3"})
    outcomes = [(call["code"], call["injected"]) for call in run.calls()]
    assert outcomes == [(0, False), (0, False), (801, True), (801, True)]


def test_an_injected_runtime_error_is_the_next_last_error(job):
    source = r"""
        #include <cuda_runtime_api.h>
        #include <stdio.h>
        int main(void) {
            void *memory;
            printf("%d", cudaMalloc(&memory, 1));
            printf(" %d", cudaPeekAtLastError());
            printf(" %d", cudaGetLastError());
            printf(" %d", cudaGetLastError());
        }"""
    env = {"LIBTRACE_INJECT": "cudaMalloc:2", "LIBTRACE_QUIET": 1}
    assert job.run([job.compile(source, cuda=12)], env=env).output == "2 2 2 0"


def test_timing_an_unfinished_event_is_a_failure(job):
    source = r"""
        #include <cuda_runtime_api.h>
        int main(void) {
            float milliseconds;
            return cudaEventElapsedTime(&milliseconds, 0, 0) != cudaSuccess;
        }"""
    run = job.run(
        [job.compile(source, cuda=12)], env={"LIBTRACE_INJECT": "cudaEventElapsedTime:600"}
    )
    call = run.cause()["call"]
    assert (call["function"], call["code"]) == ("cudaEventElapsedTime", 600)


def test_a_fatal_looking_failure_is_told_on_stderr_and_to_the_pod(job, tmp_path):
    message = tmp_path / "termination-log"
    message.touch()
    run = write(job, "fail=1 fail=700 fail=700", env={"LIBTRACE_TERMINATION_LOG": message})
    (line,) = message.read_text().splitlines()
    assert line in run.output.splitlines()
    assert "cuMemsetD32 returned CUDA_ERROR_ILLEGAL_ADDRESS (700) to fail in writer" in line
    assert line.endswith(f"tracedump {next(run.traces.iterdir())}")


@pytest.mark.parametrize(
    "steps, told", [("fail=700", "ILLEGAL_ADDRESS (700)"), ("fail=2 exit=1", "OUT_OF_MEMORY (2)")]
)
def test_a_launch_that_an_autotuner_gave_up_on_hides_no_later_failure(job, steps, told):
    lines = write(job, f"launch=0 launch=1 {steps}").output.splitlines()
    first, second = [line for line in lines if "run: tracedump" in line]
    assert "cuLaunchKernel returned" in first and told in second


def test_nvidia_smi_is_left_alone(job, tmp_path):
    (tmp_path / "nvidia-smi").symlink_to(WRITER)
    run = job.run([tmp_path / "nvidia-smi", "calls"]).succeeded()
    assert run.output == "done\n" and not run.traces.exists()
