"""What the sizes in PyTorch's message say about a failed allocation."""

import pytest
from rig import logs


def raised(words, line=9):
    return (
        f'Traceback (most recent call last):\n  File "/app/fit.py", line {line}, in run\n'
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {words}\n"
    )


def new(asked, free, own, idle="2.00 MiB", more="", capacity="capacity"):
    return (
        f"{asked}. GPU 1 has a total {capacity} of 40.00 GiB of which {free} is free. {more}"
        f"Of the allocated memory {own} is allocated by PyTorch, and {idle} is reserved by "
        "PyTorch but unallocated."
    )


def old(asked, free, own, last):
    sizes = f"40.00 GiB total capacity; {own} already allocated; {free} free; {last}"
    return f"{asked} (GPU 0; {sizes})"


OTHER = "Process 77 has 30.00 GiB memory in use. "
ITSELF = "Including non-PyTorch memory, this process has 39.90 GiB memory in use. "
RESERVED = "{} GiB reserved in total by PyTorch".format
FULL = new("1.00 GiB", "90.00 MiB", "39.00 GiB")
HUGE = new("900.00 GiB", "39.00 GiB", "512 bytes")


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (HUGE, "larger than the whole GPU"),
        (old("41.00 GiB", "39.00 GiB", "0 bytes", "0 bytes cached"), "larger than the whole GPU"),
        (new("30.00 GiB", "19.00 GiB", "20.00 GiB"), "larger than what is left"),
        (new("1.00 GiB", "90.00 MiB", "9.00 GiB", more=OTHER), "Another process"),
        (new("1.00 GiB", "0 bytes", "9.00 GiB", capacity="capacty"), "Another process"),
        (old("1.00 GiB", "9.00 MiB", "2.00 GiB", RESERVED("2.10")), "Another process"),
        (new("1.00 GiB", "90.00 MiB", "9.00 GiB", more=ITSELF), "memory is full"),
        # In a container, the process does not know itself among those that are listed.
        (new("1.00 GiB", "90.00 MiB", "39.00 GiB", more=OTHER), "memory is full"),
        (new("1.00 GiB", "90.00 MiB", "30.00 GiB", idle="9.00 GiB"), "not using"),
        (old("1.00 GiB", "9.00 MiB", "30.00 GiB", RESERVED("39.00")), "not using"),
        (new("2.00 MiB", "9.00 MiB", "39.00 GiB", idle="300.00 MiB"), "memory is full"),
        (new("2.00 GiB", "30.00 GiB", "9.00 GiB", more="10.00 GiB allowed; "), "limited itself"),
        (new("2.00 GiB", "30.00 GiB", "9.00 GiB"), "had room"),
        ("1.00 GiB. GPU 1 has a total capacity of 40.00 GiB of wh", "memory is full"),
        ("9" * 400 + " GiB. GPU", "memory is full"),
    ],
    ids=lambda value: value[:24],
)
def test_the_sizes_give_the_reason(tmp_path, words, why):
    cause = logs.only_cause(logs.verdict(tmp_path, raised(words)))
    assert (logs.call_of(cause)[:2], cause["rule"]) == (("cudaMalloc", 2), "out-of-memory")
    text = logs.text(tmp_path, raised(words))
    assert why in text
    assert "fit.py:9" in text


def test_the_sizes_are_those_of_the_last_failure(tmp_path):
    text = logs.text(tmp_path, raised(HUGE, line=4) + raised(FULL, line=9))
    assert "memory is full" in text
    assert "fit.py:9" in text
