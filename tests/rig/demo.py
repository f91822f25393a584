"""`make demo`: stock NCCL fails on a simulated vGPU, and tracedump says why."""

import shutil
import subprocess
import sys

from rig.launcher import Launcher
from rig.paths import BUILD, TRACEDUMP

NCCL = "2.25.1"


def main():
    folder = BUILD / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    traces = folder / "traces"
    print(f"Stock NCCL {NCCL} runs on a SIMULATED vGPU, with LD_PRELOAD=libtrace.so.\n")
    run = Launcher(folder).nccl(
        NCCL,
        "init,how=config allreduce sync",
        sim={"PROFILE": "vgpu"},
        env={"LIBTRACE_QUIET": 1},
        traces=traces,
    )
    print("All that NCCL tells you:\n")
    for line in filter(None, run.output.splitlines()):
        print(f"  {line}")
    print(f"\n$ tracedump {traces}\n", flush=True)
    failed = subprocess.run([TRACEDUMP, traces]).returncode == 1
    if not failed:
        sys.exit("The job was meant to fail, and tracedump did not say that it had.")


if __name__ == "__main__":
    main()
