"""Times training jobs that take turns of a few steps, so that all meet the same noise."""

import json
import os
import statistics
import tempfile

WARM_UP_TURNS = 2
COPIES = 3  # where memory happens to lie moves a process's time by a few percent


def train_in_turns(starters, turns, steps_a_turn):
    """Each starter takes arguments for train.py and starts it. For each, this gives one run, and
    the seconds of a step in each turn: the mean, since compression comes in bursts."""
    names = list(starters) * COPIES
    length = ["--steps", (WARM_UP_TURNS + turns) * steps_a_turn, "--steps-a-turn", steps_a_turn]
    with tempfile.TemporaryDirectory() as folder:
        pipes = [f"{folder}/{number}" for number in range(len(names))]
        for pipe in pipes:
            os.mkfifo(pipe)
        with open(pipes[0], "r+b", buffering=0) as first:
            first.write(b".")
            runs = [
                starters[name](*length, "--turns", mine, following)
                for name, mine, following in zip(names, pipes, pipes[1:] + pipes[:1], strict=True)
            ]
            for run in runs:
                run.wait().succeeded()

    seconds = {name: [[] for _ in range(turns)] for name in starters}
    for name, run in zip(names, runs, strict=True):
        line = next(line for line in run.output.splitlines() if line.startswith("{"))
        for step, took in enumerate(json.loads(line)["step_seconds"][-turns * steps_a_turn :]):
            seconds[name][step // steps_a_turn].append(took)
    means = {name: list(map(statistics.fmean, each)) for name, each in seconds.items()}
    return dict(zip(names, runs, strict=True)), means
