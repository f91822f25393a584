"""Rank 2 stops to save a checkpoint while the others go on. The argument is the time-out."""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist


def save_checkpoint():
    time.sleep(3600)


def main():
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    store = f"file://{os.getcwd()}/store"
    world = int(os.environ["WORLD_SIZE"])
    dist.init_process_group("nccl", init_method=store, rank=rank, world_size=world)
    loss = torch.zeros(1024, device="cuda")
    for step in range(10):
        if step == 1:
            timeout = datetime.timedelta(seconds=float(sys.argv[1]))
            dist.distributed_c10d._set_pg_timeout(timeout)
        if step == 7 and rank == 2:
            save_checkpoint()
        dist.all_reduce(loss)
        torch.cuda.current_stream().synchronize()


main()
