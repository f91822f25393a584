"""What only a GPU can show. It uses unittest, so that it needs nothing installed.

Beside passing or failing, it writes what it observed to gpu-report.json in the build folder.
"""

import importlib.util
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from rig.decoder import findings
from rig.launcher import TRAIN, Launcher
from rig.paths import BUILD, LIBTRACE, TRACEDUMP

HERE = Path(__file__).parent
REPORT = BUILD / "gpu-report.json"
OVERHEAD_ROUNDS = 3
WARM_UP_STEPS = 20
DESCRIBE_GPU = """
import json, torch
assert torch.cuda.is_available(), "PyTorch finds no GPU"
print(json.dumps({"name": torch.cuda.get_device_name(), "torch": torch.__version__,
                  "capability": torch.cuda.get_device_capability(),
                  "nccl": torch.cuda.nccl.version()}))
"""

report = {"failures": {}, "healthy_runs": {}, "overhead": {}}


def setUpModule():
    if not shutil.which("nvcc"):
        raise unittest.SkipTest("nvcc is not on PATH")
    probe = subprocess.run([sys.executable, "-c", DESCRIBE_GPU], capture_output=True, text=True)
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        raise unittest.SkipTest(f"no GPU to test on: {reason}")
    assert LIBTRACE.exists() and TRACEDUMP.exists(), f"{BUILD} holds no build"
    report["gpu"] = last_json(probe.stdout)


def tearDownModule():
    REPORT.write_text(json.dumps(report, indent=2) + "\n")
    print(f"\nObservations are in {REPORT}")


def last_json(output):
    return json.loads([line for line in output.splitlines() if line.startswith("{")][-1])


def failed_calls(run):
    counts = Counter()
    for call in run.calls("--failed"):
        counts[f"{call['function']} -> {call['code']}"] += call["repeat"]
    return dict(counts)


class OnGpu(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.job = Launcher(Path(folder.name))
        cls.addClassCleanup(folder.cleanup)
        cls.addClassCleanup(cls.job.close)

    def execute(self, *command, **options):
        return self.job.run(command, gpu="host", timeout=120, **options)

    def observe(self, name, run):
        verdict = run.verdict()
        report["failures"][name] = {
            "exit_codes": run.codes,
            "failed_calls": failed_calls(run),
            "causes": [(each["rule"], each["chain"]) for each in findings(verdict, "cause")],
        }
        return verdict


class CudaFailures(OnGpu):
    def build(self, runtime="shared", foreign=False):
        """A foreign build has machine code for another generation, and no PTX to fall back on."""
        major, minor = report["gpu"]["capability"]
        target = f"{major}{minor}"
        if foreign:
            target = "75" if major == 8 else "80"
        program = self.job.folder / f"faults-{runtime}-{target}"
        if not program.exists():
            libraries = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
            command = ["nvcc", "-g", f"-cudart={runtime}", HERE / "faults.cu", "-o", program]
            command += [f"-gencode=arch=compute_{target},code=sm_{target}"]
            subprocess.run([*command, f"-Xlinker=-rpath={libraries}"], check=True, timeout=120)
        return program

    def check(self, case, function, code, foreign=False, **options):
        # With the runtime linked in, only its driver calls show: note which errors reach them.
        self.observe(f"{case}, static", self.execute(self.build("static", foreign), case))
        run = self.execute(self.build("shared", foreign), case, **options)
        self.assertEqual(self.observe(case, run)["status"], "failed")
        call = run.cause()["call"]
        self.assertEqual((call["function"], call["code"]), (function, code))
        self.assertIn(f"error {code} at {call['source']}", run.output)
        return run

    def test_out_of_memory(self):
        self.check("memory", "cudaMalloc", 2)

    def test_wrong_architecture(self):
        self.check("architecture", "cudaLaunchKernel", 209, foreign=True)

    def test_illegal_address(self):
        self.assertIn("store_one", self.check("address", "cudaStreamSynchronize", 700).text())

    def test_capture_violation(self):
        self.check("capture", "cudaStreamSynchronize", 900)

    def test_pool_failure(self):
        injected = {"LIBTRACE_INJECT": "cudaMemPoolCreate:801"}
        self.check("pool", "cudaMemPoolCreate", 801, env=injected)

    def test_whether_pools_go_through_the_public_driver(self):
        run = self.execute(self.build(), "pool", env={"LIBTRACE_INJECT": "cuMemPoolCreate:801"})
        reached = bool(run.calls("--function", "cuMemPoolCreate"))
        report["cudaMemPoolCreate_calls_cuMemPoolCreate"] = reached
        self.assertEqual(run.verdict()["status"], "failed" if reached else "ok")


class NcclFailures(OnGpu):
    def test_duplicate_gpu(self):
        run = self.execute(sys.executable, TRAIN, "--ddp", ranks=2, env={"LOCAL_RANK": 0})
        self.assertEqual(self.observe("duplicate GPU", run)["status"], "failed")
        call = run.cause()["call"]
        self.assertTrue(call["function"].startswith("nccl"), call)
        self.assertEqual(call["code_name"], "ncclInvalidUsage")

    def test_not_supported_inside_nccl(self):
        if report["gpu"]["nccl"] < [2, 23]:
            self.skipTest("NCCL creates a memory pool from 2.23 on")
        injected = {"LIBTRACE_INJECT": "cudaMemPoolCreate:801"}
        run = self.execute(sys.executable, TRAIN, "--ddp", env=injected)
        self.assertEqual(self.observe("injected 801", run)["status"], "failed")
        call = run.cause()["call"]
        self.assertEqual((call["function"], call["code"]), ("cudaMemPoolCreate", 801))
        self.assertIn(call["source"], [warning.source for warning in run.nccl_warnings()])
        self.assertIn("join_process_group", [frame["function"] for frame in call["python"]])


class HealthyRuns(OnGpu):
    def check(self, name, needs="torch"):
        if not importlib.util.find_spec(needs):
            self.skipTest(f"{needs} is not installed")
        plain, traced = (
            self.execute(sys.executable, HERE / "workloads.py", name, traced=traced).succeeded()
            for traced in (False, True)
        )
        report["healthy_runs"][name] = failed_calls(traced)
        results = [re.search(r"^result (\w+)", run.output, re.M)[1] for run in (plain, traced)]
        self.assertEqual(*results)
        self.assertEqual(traced.verdict()["status"], "ok", traced.text())
        self.assertTrue(traced.calls("--function", "*Launch*"), "no launch was seen")

    def test_cublas(self):
        self.check("cublas")

    def test_cudnn(self):
        self.check("cudnn")

    def test_graphs(self):
        self.check("graphs")

    def test_nccl(self):
        self.check("nccl")

    def test_triton(self):
        self.check("triton", needs="triton")

    def test_jax(self):
        self.check("jax", needs="jax")

    def test_cupy(self):
        self.check("cupy", needs="cupy")


class Overhead(OnGpu):
    """Reports the ratio and sets no limit on it: a time is a figure, not a test."""

    def measure(self, name, *arguments):
        seconds = {False: [], True: []}
        for _ in range(OVERHEAD_ROUNDS):
            for traced, steps in seconds.items():
                run = self.execute(sys.executable, TRAIN, *arguments, traced=traced).succeeded()
                steps += last_json(run.output)["step_seconds"][WARM_UP_STEPS:]
        self.assertEqual(run.verdict()["status"], "ok", run.text())
        plain, traced = (statistics.median(steps) for steps in seconds.values())
        report["overhead"][name] = {"plain_s": plain, "traced_s": traced, "ratio": traced / plain}

    def test_training_bound_by_the_host(self):
        self.measure("small Transformer", "--steps", 300)

    def test_training_bound_by_the_gpu(self):
        size = ["--width", 1024, "--layers", 6, "--batch", 64]
        self.measure("larger Transformer", "--steps", 60, *size)
