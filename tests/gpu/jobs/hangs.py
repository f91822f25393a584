"""hangs.py CASE: after some healthy steps, the last rank leaves the others waiting."""

import datetime
import os
import signal
import sys
import time

import torch
import torch.distributed as dist

SPIN_CYCLES = 60 * 10**9  # about half a minute, so that it ends even if nobody ends it


def save_checkpoint():
    time.sleep(120)


def main(case):
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group(
        "nccl",
        init_method=f"file://{os.getcwd()}/store",
        rank=rank,
        world_size=size,
        timeout=datetime.timedelta(seconds=15 if case == "watchdog" else 90),
    )
    values = torch.zeros(1024, device="cuda")
    for _ in range(3):
        dist.all_reduce(values)
        dist.broadcast(values, 0)
    torch.cuda.synchronize()
    print("warm", flush=True)

    if rank < size - 1:
        dist.all_reduce(values)
    elif case == "mismatch":
        dist.broadcast(values, 0)
    elif case == "fault":
        values[torch.tensor([1 << 20], device="cuda")].tolist()
    elif case == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif case == "spin":
        torch.cuda._sleep(SPIN_CYCLES)
    else:
        save_checkpoint()
    values.sum().item()
    save_checkpoint()


if __name__ == "__main__":
    main(sys.argv[1])
