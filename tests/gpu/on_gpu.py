"""What the tests on hardware share. They use unittest, so that they need nothing installed.

Each test's traces and output stay in BUILD/gpu/, and what it observed is in observed.json there.
"""

import functools
import importlib.util
import json
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

from rig.decoder import findings
from rig.launcher import Launcher
from rig.paths import BUILD, LIBTRACE, TRACEDUMP

JOBS = Path(__file__).parent / "jobs"
DESCRIBE_GPU = """
import json, torch
assert torch.cuda.is_available(), "PyTorch finds no GPU"
print(json.dumps({"name": torch.cuda.get_device_name(), "torch": torch.__version__,
                  "capability": torch.cuda.get_device_capability(),
                  "nccl": torch.cuda.nccl.version()}))
"""


def last_json(output):
    return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])


def as_separate_hosts(ranks):
    """Options under which NCCL lets ranks share one GPU. They then talk over loopback."""
    hosts = {rank: {"NCCL_HOSTID": f"host{rank}", "LOCAL_RANK": 0} for rank in range(ranks)}
    return {"ranks": ranks, "rank_env": hosts}


@functools.cache
def look_for_gpu():
    """The GPU's description, or the reason to skip."""
    if not shutil.which("nvcc"):
        return "nvcc is not on PATH"
    probe = subprocess.run([sys.executable, "-c", DESCRIBE_GPU], capture_output=True, text=True)
    if probe.returncode:
        return "no GPU to test on: " + probe.stderr.strip().rpartition("\n")[2]
    return last_json(probe.stdout)


class OnGpu(unittest.TestCase):
    alone = False  # whether it needs the GPU to itself

    def setUp(self):
        self.gpu = look_for_gpu()
        if isinstance(self.gpu, str):
            self.skipTest(self.gpu)
        assert LIBTRACE.exists() and TRACEDUMP.exists(), f"{BUILD} holds no build"
        folder = BUILD / "gpu" / self.id().rpartition(".test_")[2]
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.job = Launcher(folder)
        self.addCleanup(self.job.close)
        self.observed = {}
        self.note("gpu", self.gpu)

    def needs(self, module):
        if not importlib.util.find_spec(module):
            self.skipTest(f"{module} is not installed")

    def execute(self, *command, **options):
        return self.job.run(command, gpu="host", timeout=150, **options)

    def python(self, script, *arguments, **options):
        return self.execute(sys.executable, JOBS / script, *arguments, **options)

    def nvcc(self, source, name, *flags):
        program = self.job.folder / name
        libraries = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
        command = ["nvcc", "-g", JOBS / source, "-o", program, f"-Xlinker=-rpath={libraries}"]
        subprocess.run([*command, *flags], check=True, timeout=120)
        return program

    def note(self, name, value):
        self.observed[name] = value
        (self.job.folder / "observed.json").write_text(json.dumps(self.observed, indent=2) + "\n")

    def verdict(self, run):
        """Also notes the calls that failed, and keeps the verdict's text."""
        verdict, failed = run.verdict(), Counter()
        for call in run.calls("--failed"):
            failed[f"{call['function']} -> {call['code']}"] += call["repeat"]
        causes = [(each["rule"], each["chain"]) for each in findings(verdict, "cause")]
        self.note(run.folder.name, {"exits": run.codes, "failed": failed, "causes": causes})
        (run.folder / "verdict.txt").write_text(run.text("--all"))
        return verdict

    def assert_cause(self, run, rule, function, code):
        self.assertEqual(self.verdict(run)["status"], "failed", run.text())
        cause = run.cause()
        found = (cause["rule"], cause["call"]["function"], cause["call"]["code"])
        self.assertEqual(found, (rule, function, code), run.text())
        return cause["call"]
