"""Healthy jobs are `ok`, and compute what they compute untraced."""

import re

from on_gpu import OnGpu, as_separate_hosts
from rig.decoder import findings


class HealthyRuns(OnGpu):
    def check(self, name, needs="torch", **options):
        self.needs(needs)
        plain, traced = (
            self.python("workloads.py", name, traced=traced, **options).succeeded()
            for traced in (False, True)
        )
        verdict = self.verdict(traced)
        results = [re.findall(r"^result (\w+)", run.output, re.M) for run in (plain, traced)]
        self.assertTrue(results[0])
        self.assertEqual(*results)
        self.assertEqual(verdict["status"], "ok", traced.text())
        self.assertEqual(findings(verdict, "degraded"), [], traced.text())
        self.assertTrue(traced.calls("--function", "*Launch*"), "no launch was seen")
        self.assertEqual(re.findall(r"^libtrace\S+ (?!recording).*", traced.output, re.M), [])

    def test_cublas(self):
        self.check("cublas")

    def test_cudnn(self):
        self.check("cudnn")

    def test_other_libraries(self):
        self.check("libraries")

    def test_graphs(self):
        self.check("graphs")

    def test_expandable_segments(self):
        self.check("cudnn", env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})

    def test_stream_ordered_allocator(self):
        self.check("cudnn", env={"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"})

    def test_forked_loader(self):
        self.check("loader")

    def test_tensor_shared_with_a_child(self):
        self.check("sharing")

    def test_profiler(self):
        self.check("profiler")

    def test_nccl(self):
        self.check("nccl")

    def test_nccl_on_two_ranks(self):
        self.check("nccl", **as_separate_hosts(2))

    def test_nccl_in_a_graph(self):
        self.check("nccl_in_a_graph", **as_separate_hosts(2))

    def test_triton(self):
        self.check("triton", needs="triton")

    def test_torch_compile(self):
        self.check("compiled", needs="triton")

    def test_jax(self):
        self.check("jax", needs="jax")

    def test_cupy(self):
        self.check("cupy", needs="cupy")

    def check_nothing_is_blamed(self, name, needs="torch"):
        self.needs(needs)
        run = self.python("workloads.py", name, "--then-raise")
        causes = findings(self.verdict(run), "cause")
        self.assertEqual(causes, [], run.text())

    def test_a_python_error_after_nccl(self):
        self.check_nothing_is_blamed("nccl")

    def test_a_python_error_after_cudnn(self):
        self.check_nothing_is_blamed("cudnn")

    def test_a_python_error_after_jax(self):
        self.check_nothing_is_blamed("jax", needs="jax")
