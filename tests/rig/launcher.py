"""Starts jobs. Tests get one as the fixture `job`."""

import sys
import textwrap
from pathlib import Path

from rig import machine, packages
from rig.compiler import compile_c
from rig.paths import JOBS, LIBTRACE, SIM
from rig.run import Run

HEALTHY = "init allreduce sync destroy"
TRAIN = JOBS / "python/train.py"


class Launcher:
    def __init__(self, folder):
        self.folder = folder
        self._runs = []

    def start(
        self,
        command,
        *,
        ranks=1,
        gpu="sim",
        nccl=None,
        nccl_file=None,
        sim=None,
        env=None,
        rank_sim=None,
        rank_env=None,
        preload=(),
        traced=True,
        traces=None,
        log=False,
        timeout=60,
        grace=2,
    ):
        """Starts `command` once for each rank, and returns the Run without waiting.

        gpu, nccl, nccl_file  see machine.environment
        sim, env              switches without their SIM_ prefix, and other variables (None unsets)
        rank_sim, rank_env    the same for some ranks only: {1: {"FAIL": "cuMemMap:801"}}
        preload               more libraries, which go after the shim
        traces                a folder to share with other runs; otherwise each has its own
        log                   keep the simulator's log, for Run.sim_calls
        grace                 the seconds that the other ranks get after one has failed
        """
        folder = self.folder / f"run{len(self._runs)}"
        folder.mkdir()
        shared = machine.environment(gpu, nccl, nccl_file)  # may download, so before the clock
        run = Run(folder, traces or folder / "traces", timeout, grace)
        self._runs.append(run)

        libraries = [LIBTRACE if traced else "", *preload, shared["LD_PRELOAD"]]
        shared["LD_PRELOAD"] = ":".join(str(library) for library in libraries if library)
        shared |= {"LIBTRACE_DIR": run.traces, "WORLD_SIZE": ranks}
        switches = {"DEVICES": ranks, "WORLD": ranks, "MEETINGS": folder / "meetings"}
        switches["LOG"] = folder / "sim.log" if log else None
        shared |= _prefixed(switches) | _prefixed(sim)

        for rank in range(ranks):
            variables = shared | {"RANK": rank, "LOCAL_RANK": rank} | (env or {})
            variables |= _prefixed((rank_sim or {}).get(rank)) | (rank_env or {}).get(rank, {})
            run.spawn(command, {k: str(v) for k, v in variables.items() if v is not None})
        return run

    def run(self, command, wait=True, **options):
        """As `start`, and then waits for the end."""
        run = self.start(command, **options)
        return run.wait() if wait else run

    def nccl(self, version="2.25.1", script=HEALTHY, *, devices=None, sim=None, **options):
        """Runs tests/jobs/nccl on a stock NCCL: in `ranks` processes, or on `devices` in one."""
        command = [SIM / "nccl_job", *(["--devices", devices] if devices else []), *script.split()]
        sim = ({"DEVICES": devices} if devices else {}) | (sim or {})
        return self.run(command, nccl=version, sim=sim, **options)

    def torch(self, script=TRAIN, *arguments, env=None, preload=(), timeout=180, **options):
        """Runs a script (a Path, or the text itself) on real PyTorch and its own NCCL."""
        if not isinstance(script, Path):
            text, script = script, self.folder / f"script{len(self._runs)}.py"
            script.write_text(textwrap.dedent(text))
        nccl = options.setdefault("nccl", packages.TORCH_NCCL)
        # Loaded first, because PyTorch's RPATH would find NVIDIA's own.
        first = [options.get("nccl_file") or packages.nccl(nccl)]
        if options.get("gpu", "sim") == "sim":
            first += [SIM / "runtime/libcudart.so.12", SIM / "libnoop-cublas.so"]
        env = {"PYTHONPATH": packages.fetch("torch"), "OMP_NUM_THREADS": 1} | (env or {})
        command = [sys.executable, script, *arguments]
        return self.run(command, env=env, preload=[*preload, *first], timeout=timeout, **options)

    def cupy(self, script=JOBS / "python/arrays.py", env=None, timeout=180, **options):
        """Runs a script on real CuPy."""
        folder = packages.fetch("cupy")
        env = {"CUDA_PATH": folder, "CUPY_CACHE_DIR": self.folder / "cupy"} | (env or {})
        preload = [SIM / "runtime/libcudart.so.11.0"]
        command = [packages.python("cupy"), script]
        return self.run(command, env=env, preload=preload, timeout=timeout, **options)

    def compile(self, source, *flags, name="program", **options):
        """See compile_c."""
        return compile_c(source, self.folder / name, *flags, **options)

    def close(self):
        for run in self._runs:
            run.kill()


def _prefixed(switches):
    return {f"SIM_{name}": value for name, value in (switches or {}).items()}
