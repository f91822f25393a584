"""What `make dist deb image` built, and sandboxes to try it in."""

import subprocess

from rig.paths import BUILD, CACHE

DIST = BUILD / "dist"
ARCHITECTURES = ("x86_64", "aarch64")


def artifact(pattern):
    return max(DIST.glob(pattern), key=lambda path: path.stat().st_mtime)


def old_glibc(architecture):
    return CACHE / "sysroot" / architecture / "glibc-2.17"


def run(*command, timeout=120, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sandbox(mounts, env=None, user=0):
    """The start of a command that sees only `mounts`, a list of (source, target, writable), on a
    read-only root, in /dev/shm. It has no capabilities or network, and is `user` of its own
    user namespace."""
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--clearenv", "--cap-drop", "ALL"]
    words += ["--uid", user, "--gid", user, "--proc", "/proc", "--dev", "/dev"]
    words += ["--tmpfs", "/dev/shm", "--chdir", "/dev/shm"]
    for source, target, writable in mounts:
        words += ["--bind" if writable else "--ro-bind", source, target]
    for name, value in (env or {}).items():
        words += ["--setenv", name, value]
    return [*words, "--remount-ro", "/"]
