"""Small libraries that stand for NVIDIA's, and a run that must not depend on being traced."""

from rig.compiler import compile_c
from rig.paths import JOBS, LIBTRACE

SOURCES = JOBS / "invisible"

# What the shim asks the driver for itself, to describe the machine. It does not record these.
SHIM_QUERIES = {
    "cuDriverGetVersion",
    "cudaRuntimeGetVersion",
    "cuDeviceGetCount",
    "cuDeviceGet",
    "cuDeviceGetName",
    "cuDeviceGetUuid",
    "cuDeviceGetUuid_v2",
    "cuDeviceGetPCIBusId",
    "cuDeviceTotalMem_v2",
    "cuDeviceGetAttribute",
}


def library(folder, soname, number=0, version=None):
    """tests/jobs/invisible/mock.c under that name, with its symbols in that version."""
    folder.mkdir(exist_ok=True)
    flags = [f"-DNUMBER={number}", f"-Wl,-Bsymbolic,-soname,{soname}"]
    if version:
        script = folder / f"{soname}.map"
        script.write_text(f"{version} {{ global: cuda*; }};")
        flags.append(f"-Wl,--version-script,{script}")
    return compile_c(SOURCES / "mock.c", folder / soname, *flags, shared=True)


def plugin(mock, *flags):
    """A library beside `mock` that links it."""
    output = mock.with_name(f"plugin-{mock.name}")
    return compile_c(SOURCES / "plugin.c", output, mock, "-Wl,-rpath,$ORIGIN", *flags, shared=True)


def same_when_traced(job, command, before=(), after=(), shims=(LIBTRACE,), env=None, **options):
    """Runs `command` without the shim and with it, between the preloads `before` and `after`.
    Asserts that output and exit status are the same, and returns the traced run."""
    env = {"LIBTRACE_QUIET": 1} | (env or {})
    plain, traced = (
        job.run(command, traced=False, preload=[*before, *middle, *after], env=env, **options)
        for middle in ((), shims)
    )
    assert (traced.codes, traced.output) == (plain.codes, plain.output)
    return traced
