"""Jobs that fail, or only seem to, and the verdict that each must get."""

from scenarios import endings, faults, harmless, kernels, memory, platforms, pytorch, ranks, startup

ALL = [
    row
    for table in (platforms, startup, kernels, faults, memory, endings, ranks, harmless, pytorch)
    for row in table.SCENARIOS
]
