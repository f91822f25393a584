"""The cost on hardware. It is noted and has no limit: a time is a figure, not a test."""

import statistics
import sys

from on_gpu import OnGpu, last_json
from rig.launcher import TRAIN

ROUNDS = 4
WARM_UP_STEPS = 20


class Overhead(OnGpu):
    def measure(self, *command):
        """Traced and untraced runs take turns. Each gives the median of its steps."""
        medians = {False: [], True: []}
        for _ in range(ROUNDS):
            for traced, seconds in medians.items():
                run = self.execute(*command, traced=traced).succeeded()
                steps = last_json(run.output)["step_seconds"][WARM_UP_STEPS:]
                seconds.append(statistics.median(steps))
        self.assertEqual(self.verdict(run)["status"], "ok", run.text())
        ratios = sorted(traced / plain for plain, traced in zip(*medians.values(), strict=True))
        self.note("step", {"plain_s": medians[False], "traced_s": medians[True], "ratios": ratios})
        print(f"\n{self.id()}: {statistics.median(ratios):.3f} times untraced", file=sys.stderr)

    def test_empty_launches(self):
        self.measure(self.nvcc("launches.cu", "launches", "-O2", "-cudart=shared"))

    def test_training_bound_by_the_host(self):
        self.measure(sys.executable, TRAIN, "--steps", 500)

    def test_training_bound_by_the_gpu(self):
        size = ["--width", 1024, "--layers", 6, "--batch", 128]
        self.measure(sys.executable, TRAIN, "--steps", 60, *size)
