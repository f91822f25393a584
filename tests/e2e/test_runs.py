"""Sorting a folder's traces into runs, and giving each process its ranks."""

from rig.decoder import tracedump, verdict
from rig.forge import Trace

HOUR = 3600


def rank(number, size, unique_id=None, labelled=True, **options):
    """A rank that has joined a communicator, unless there is no `unique_id`."""
    if labelled:
        options = {"label_rank": number, "label_world_size": size} | options
    trace = Trace(**{"process_executable": "/bin/train", "pid": 100 + 10 * number} | options)
    return trace.join(unique_id, number, size) if unique_id else trace


def runs_of(folder, *traces):
    """The traces of each run, newest run first."""
    by_path = {str(trace.save(folder)): trace for trace in traces}
    runs = []
    while sum(map(len, runs)) < len(traces):
        result = verdict("--run", len(runs) + 1, folder)
        runs.append({by_path[process["path"]] for process in result["processes"]})
    return runs


def ranks_of(folder, *traces):
    for trace in traces:
        trace.save(folder)
    return [process["ranks"] for process in verdict(folder)["processes"]]


def test_the_newest_run_is_reported_and_the_others_are_named(tmp_path):
    old = [rank(r, 2, 1, status=3) for r in (0, 1)]
    new = [rank(r, 2, 2, start=5) for r in (0, 1)]
    assert runs_of(tmp_path, *old, *new) == [set(new), set(old)]
    result = verdict(tmp_path)
    assert result["status"] == "ok"
    assert result["notes"] == [
        "Also here, run 2 (--run 2): 2 processes of train, started 2027-01-15 08:00:00 UTC, "
        "exited with status 3."
    ]
    done = tracedump("--run", 3, tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "tracedump: there is no run 3: the oldest is run 2\n",
    )


def test_a_communicator_joins_nodes_whose_clocks_differ(tmp_path):
    ranks = [rank(r, 3, 9, start=r * 5 * HOUR, label_host=f"n{r}") for r in range(3)]
    assert runs_of(tmp_path, *ranks) == [set(ranks)]


def test_restarts_with_a_fixed_unique_id_are_told_apart(tmp_path):
    attempts = [{rank(r, 2, 9, start=10 * n + r / 10) for r in (0, 1)} for n in range(3)]
    assert runs_of(tmp_path, *set.union(*attempts)) == attempts[::-1]


def test_a_rank_that_never_reached_nccl_lands_in_its_own_attempt(tmp_path):
    for labelled in (True, False):
        attempts = [
            {
                rank(0, 2, 1 + n, labelled, start=20 * n + 2, seconds=5),
                rank(1, 2, None, labelled, start=20 * n, status=1),
            }
            for n in range(2)
        ]
        assert runs_of(tmp_path / str(labelled), *set.union(*attempts)) == attempts[::-1]


def test_ranks_that_all_failed_before_nccl_are_grouped_by_their_labels(tmp_path):
    attempts = [{rank(r, 3, start=30 * n + 2 * r, status=1) for r in range(3)} for n in range(2)]
    assert runs_of(tmp_path, *set.union(*attempts)) == attempts[::-1]


def test_jobs_that_overlap_are_kept_apart_by_their_launchers(tmp_path):
    first = rank(0, 2, seconds=9, env_SLURM_JOB_ID=1)
    second = rank(1, 2, start=1, env_SLURM_JOB_ID=2)
    assert runs_of(tmp_path, first, second) == [{second}, {first}]


def test_a_long_lived_neighbour_does_not_tie_runs_together(tmp_path):
    server = rank(0, 1, labelled=False, seconds=HOUR, pid=9)
    first = rank(0, 1, labelled=False, start=10, status=1, pid=2)
    second = rank(0, 1, labelled=False, start=20, pid=3)
    assert runs_of(tmp_path, server, first, second)[0] == {second}


def test_a_forked_worker_stays_with_its_rank(tmp_path):
    ranks = [rank(r, 2, 1, seconds=60) for r in (0, 1)]
    worker = rank(1, 2, start=30, pid=555)
    worker.parent_id = ranks[1].id
    assert runs_of(tmp_path, *ranks, worker) == [{*ranks, worker}]


def test_a_traced_launcher_does_not_merge_its_restarts(tmp_path):
    launcher = Trace(seconds=100, pid=50)
    attempts = [{rank(r, 2, 1 + n, start=10 + 20 * n) for r in (0, 1)} for n in range(2)]
    for child in set.union(*attempts):
        child.parent_pid = launcher.pid
    assert runs_of(tmp_path, launcher, *set.union(*attempts)) == [
        attempts[1] | {launcher},
        attempts[0],
    ]


def test_the_rank_given_to_nccl_beats_the_label(tmp_path):
    traces = [rank(r, 2, 1, label_rank=7, label_world_size=9).join(10 + r, 0, 1) for r in (0, 1)]
    assert ranks_of(tmp_path, *traces) == [[0], [1]]


def test_labels_decide_when_every_communicator_is_a_subgroup(tmp_path):
    traces = [rank(r, 4).join(1 + r // 2, r % 2, 2) for r in range(4)]
    assert ranks_of(tmp_path, *traces) == [[0], [1], [2], [3]]


def test_one_process_may_hold_several_ranks(tmp_path):
    assert ranks_of(tmp_path, Trace().join(1, 2, 4).join(1, 3, 4)) == [[2, 3]]


def test_a_child_that_calls_before_its_parent_is_in_its_run(job):
    source = """
        #include <cuda_runtime_api.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            void *memory;
            if (fork() == 0)
                return cudaMalloc(&memory, 1ul << 50) != cudaSuccess;
            wait(NULL);
            return cudaMalloc(&memory, 1);
        }"""
    run = job.run([job.compile(source, cuda=12)])
    assert len(run.verdict()["processes"]) == 2
    assert (run.cause()["call"]["function"], run.cause()["call"]["code"]) == ("cudaMalloc", 2)
