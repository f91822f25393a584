"""`tracedump install DIR`, the init step of a pod."""

import os
import resource
import shutil
import signal
import subprocess

from rig.paths import LIBTRACE, TRACEDUMP


def install(folder, program=TRACEDUMP, **options):
    command = [program, "install", folder]
    return subprocess.run(command, capture_output=True, text=True, env={}, timeout=60, **options)


def test_any_user_can_load_the_copy_whatever_the_umask(tmp_path):
    folder = tmp_path / "new/folder"
    assert install(folder, umask=0o077).returncode == 0
    assert (folder / "libtrace.so").read_bytes() == LIBTRACE.read_bytes()
    assert (folder / "tracedump").read_bytes() == TRACEDUMP.read_bytes()
    for path in [folder.parent, folder, *folder.iterdir()]:
        assert path.stat().st_mode & 0o777 == 0o755


def test_a_file_in_use_is_replaced_and_not_overwritten(tmp_path):
    library = tmp_path / "libtrace.so"
    library.write_text("old")
    with open(library) as in_use:
        assert install(tmp_path).returncode == 0
        assert in_use.read() == "old"
    assert install(tmp_path, program=tmp_path / "tracedump").returncode == 0
    assert library.read_bytes() == LIBTRACE.read_bytes()


def test_a_copy_that_fails_halfway_leaves_the_old_file(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    (tmp_path / "libtrace.so").write_text("old")
    done = install(tmp_path, preexec_fn=small_disk)
    assert done.returncode == 2
    assert "File too large" in done.stderr
    assert os.listdir(tmp_path) == ["libtrace.so"]
    assert (tmp_path / "libtrace.so").read_text() == "old"


def test_a_missing_library_is_named(tmp_path):
    done = install(tmp_path / "out", program=shutil.copy(TRACEDUMP, tmp_path))
    assert done.returncode == 2
    assert "libtrace.so is neither beside this program" in done.stderr
