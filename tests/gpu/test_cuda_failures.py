"""Real failures in a small CUDA program, with the runtime shared and linked in."""

import shutil

from on_gpu import OnGpu


class CudaFailures(OnGpu):
    def build(self, runtime, foreign=False):
        """A foreign build has machine code for another generation, and no PTX to fall back on."""
        major, minor = self.gpu["capability"]
        target = f"{major}{minor}"
        if foreign:
            target = "75" if major == 8 else "80"
        code = f"-gencode=arch=compute_{target},code=sm_{target}"
        return self.nvcc("faults.cu", f"faults-{runtime}", f"-cudart={runtime}", code)

    def check(self, case, rule, function, code, foreign=False, **options):
        self.verdict(static := self.execute(self.build("static", foreign), case, **options))
        run = self.execute(self.build("shared", foreign), case, **options)
        call = self.assert_cause(run, rule, function, code)
        self.assertIn(f"error {code} at {call['source']}", run.output)
        # With the runtime linked in, only its driver calls show, and the call is named from them.
        if len(run.cause()["chain"]) > 1:
            self.assertEqual(
                self.assert_cause(static, rule, function, code)["source"], call["source"]
            )
        else:
            self.assertIn("has the CUDA runtime linked in", static.text())
        return run

    def test_out_of_memory(self):
        self.check("memory", "out-of-memory", "cudaMalloc", 2)

    def test_wrong_architecture(self):
        self.check("architecture", "no-kernel-image", "cudaLaunchKernel", 209, foreign=True)

    def test_illegal_address(self):
        run = self.check("address", "kernel-fault", "cudaStreamSynchronize", 700)
        self.assertIn("store_one", run.text())

    def test_capture_violation(self):
        self.check("capture", "capture-illegal-call", "cudaStreamSynchronize", 900)

    def test_too_many_threads(self):
        self.check("threads", "launch-shape", "cudaLaunchKernel", 1)

    def test_a_launch_with_chevrons(self):
        run = self.execute(self.build("shared"), "chevrons")
        self.verdict(run)
        cause = run.cause()
        self.assertEqual(
            (cause["rule"], cause["call"]["args"]["blockDim"]["x"]), ("launch-shape", 2048)
        )

    def test_under_compute_sanitizer(self):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("compute-sanitizer is not on PATH")
        run = self.execute("compute-sanitizer", self.build("shared"), "address")
        self.assertIn("Invalid __global__ write", run.output)
        self.verdict(run)
        self.assertEqual(run.cause()["call"]["function"], "cudaStreamSynchronize")

    def test_too_much_shared_memory(self):
        self.check("shared", "launch-shared-memory", "cudaLaunchKernel", 1)

    def test_bad_free(self):
        self.check("free", "free-invalid-pointer", "cudaFree", 1)

    def test_memory_registered_twice(self):
        self.check("register", "host-memory-registered-twice", "cudaHostRegister", 712)

    def test_device_that_is_not_there(self):
        self.check("device", "device-ordinal", "cudaSetDevice", 101)

    def test_no_visible_device(self):
        hidden = {"CUDA_VISIBLE_DEVICES": ""}
        self.check("healthy", "no-cuda-device", "cudaStreamCreate", 100, env=hidden)

    def test_pool_failure_in_the_driver(self):
        injected = {"LIBTRACE_INJECT": "cuMemPoolCreate:801"}
        run = self.check("pool", None, "cudaMemPoolCreate", 801, env=injected)
        self.assertEqual(run.cause()["chain"], ["cudaMemPoolCreate", "cuMemPoolCreate"])
