"""The README's example: joins a process group and makes one collective."""

import os

import torch
import torch.distributed as dist


def main():
    dist.init_process_group("nccl", init_method=f"file://{os.getcwd()}/store", rank=0, world_size=1)
    dist.broadcast(torch.zeros(1, device="cuda"), src=0)


main()
