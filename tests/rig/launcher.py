"""Starts jobs. Tests get one as the fixture `job`."""

from rig import machine
from rig.compiler import compile_c
from rig.paths import LIBTRACE, SIM
from rig.run import Run

HEALTHY = "init allreduce sync destroy"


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

    def compile(self, source, *flags, name="program", **options):
        """See compile_c."""
        return compile_c(source, self.folder / name, *flags, **options)

    def close(self):
        for run in self._runs:
            run.kill()


def _prefixed(switches):
    return {f"SIM_{name}": value for name, value in (switches or {}).items()}
