"""Real failures under PyTorch, Triton, JAX and CuPy, each traced to its Python line."""

import sys

from on_gpu import OnGpu
from rig.decoder import findings
from rig.launcher import TRAIN


class Mistakes(OnGpu):
    def check(self, case, rule, function, code, **options):
        run = self.python("mistakes.py", case, **options)
        call = self.assert_cause(run, rule, function, code)
        self.assertIn(case, [frame["function"] for frame in call["python"]])
        return run


class FullGpu(Mistakes):
    alone = True

    def test_torch_expandable_memory(self):
        self.check("torch_expandable_memory", "out-of-memory", "cuMemCreate", 2)


class FrameworkFailures(Mistakes):
    def test_torch_memory(self):
        self.check("torch_memory", "out-of-memory", "cudaMalloc", 2)

    def test_torch_index(self):
        run = self.check("torch_index", "kernel-assertion", "cudaDeviceSynchronize", 710)
        self.assertIn("index", run.text())

    def test_torch_capture(self):
        self.check("torch_capture", "capture-illegal-call", "cudaStreamSynchronize", 900)

    def test_torch_fork(self):
        self.check("torch_fork", "fork-after-init", "cudaGetDeviceCount", 3)

    def test_triton_address(self):
        self.needs("triton")
        run = self.check("triton_address", "kernel-fault", "cudaDeviceSynchronize", 700)
        self.assertIn("store_far_away", run.text())

    def test_cupy_address(self):
        self.needs("cupy")
        run = self.check("cupy_address", "kernel-fault", "cudaDeviceSynchronize", 700)
        self.assertIn("store_nowhere", run.text())

    def test_cupy_memory(self):
        self.needs("cupy")
        self.check("cupy_memory", "out-of-memory", "cudaMalloc", 2)

    def test_jax_memory(self):
        self.needs("jax")
        self.check("jax_memory", "out-of-memory", "cuMemCreate", 2)

    def test_a_python_error_after_a_recovered_failure(self):
        run = self.python("mistakes.py", "torch_recovered_memory")
        verdict = self.verdict(run)
        self.assertEqual(verdict["status"], "failed")
        self.assertEqual(findings(verdict, "cause"), [], run.text())

    def test_duplicate_gpu(self):
        run = self.execute(sys.executable, TRAIN, "--ddp", ranks=2, env={"LOCAL_RANK": 0})
        self.assert_cause(run, "duplicate-gpu", "ncclCommInitRankConfig", 5)

    def test_not_supported_inside_nccl(self):
        if self.gpu["nccl"] < [2, 23]:
            self.skipTest("NCCL creates a memory pool from 2.23 on")
        injected = {"LIBTRACE_INJECT": "cuMemPoolCreate:801"}
        run = self.execute(sys.executable, TRAIN, "--ddp", env=injected)
        call = self.assert_cause(run, None, "cudaMemPoolCreate", 801)
        self.assertIn(call["source"], [warning.source for warning in run.nccl_warnings()])
        self.assertIn("join_process_group", [frame["function"] for frame in call["python"]])
        self.assertIsNone(call["message"])
