"""The index of NCCL's call sites: extract.py makes sites.txt, and generate.py turns it into C."""
