"""Real hangs: NCCL's kernels wait on the GPU until the test kills the job."""

from on_gpu import OnGpu, as_separate_hosts


class Hangs(OnGpu):
    def check(self, case, rule, ranks, world):
        options = as_separate_hosts(world) | {"env": {"LIBTRACE_STALL": 8}, "wait": False}
        run = self.python("hangs.py", case, **options)
        run.wait_for(lambda: run.output.count("warm") == world)
        run.wait_for(lambda: run.verdict()["status"] == "hung")
        verdict = self.verdict(run.kill())
        cause = run.cause()
        self.assertEqual((verdict["status"], cause["rule"]), ("hung", rule), run.text())
        self.assertEqual(cause["ranks"], ranks)
        return run.text()

    def test_a_rank_that_skips_a_collective(self):
        text = self.check("skip", "hang-never-issued", [2], world=3)
        self.assertIn("save_checkpoint", text)
        self.assertRegex(text, r"waiting in \w+ at hangs.py")

    def test_ranks_that_disagree_on_the_operation(self):
        self.check("mismatch", "hang-mismatch", [2], world=3)

    def test_a_kernel_that_does_not_end(self):
        self.assertIn("spin_kernel", self.check("spin", "hang-call", [0], world=1))

    def test_a_watchdog_that_ends_the_job(self):
        env = {"LIBTRACE_STALL": 3, "TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": 500}
        run = self.python("hangs.py", "watchdog", env=env, **as_separate_hosts(2))
        self.verdict(run)
        cause = run.cause()
        self.assertEqual((cause["rule"], cause["ranks"]), ("hang-never-issued", [1]), run.text())

    def test_a_fault_on_one_rank_while_the_other_waits(self):
        run = self.python("hangs.py", "fault", grace=10, **as_separate_hosts(2))
        self.verdict(run)
        cause = run.cause()  # its call is whichever came next, on any thread
        found = (cause["rule"], cause["call"]["code"], cause["ranks"])
        self.assertEqual(found, ("kernel-assertion", 710, [1]))
        self.assertIn("index_elementwise_kernel", cause["evidence"][0])

    def test_a_rank_that_is_killed(self):
        run = self.python("hangs.py", "killed", grace=10, **as_separate_hosts(2))
        self.verdict(run)
        self.assertEqual(run.cause()["ranks"], [1], run.text())
