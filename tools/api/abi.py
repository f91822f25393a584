"""Where each argument is passed, as a slot of include/api.h, on the two architectures."""

from dataclasses import dataclass

from api.facts import Facts, Signature

WORD = 8
FLOAT_SLOT = 8
STACK_SLOT = 16
FLOAT_REGISTERS = 8
LARGEST_IN_REGISTERS = 16


@dataclass(frozen=True)
class Abi:
    integer_registers: int
    copies_large_structs: bool  # to the stack; otherwise they go by reference
    backfills_registers: bool  # after a struct that did not fit in those left


X86_64 = Abi(6, copies_large_structs=True, backfills_registers=True)
AARCH64 = Abi(8, copies_large_structs=False, backfills_registers=False)
ABIS = (X86_64, AARCH64)


@dataclass(frozen=True)
class Place:
    slot: int
    by_reference: bool = False


def lay_out(abi: Abi, facts: Facts, signature: Signature) -> tuple[list[Place], int]:
    """The place of each argument, and how many words of stack they take."""
    places = []
    integers = floats = stack = 0
    for argument in signature.arguments:
        size = _size(facts, argument.type)
        by_reference = size > LARGEST_IN_REGISTERS and not abi.copies_large_structs
        words = 1 if by_reference else -(-size // WORD)
        is_float = argument.type in ("f32", "f64")
        fits = words * WORD <= LARGEST_IN_REGISTERS and integers + words <= abi.integer_registers
        if is_float and floats < FLOAT_REGISTERS:
            places.append(Place(FLOAT_SLOT + floats))
            floats += 1
        elif fits and not is_float:
            places.append(Place(integers, by_reference))
            integers += words
        else:
            places.append(Place(STACK_SLOT + stack, by_reference))
            stack += words
            if not is_float and not abi.backfills_registers:
                integers = abi.integer_registers
    return places, stack


def _size(facts: Facts, kind: str) -> int:
    if not kind.startswith("struct:"):
        return WORD
    struct = facts.structs[kind.removeprefix("struct:")]
    if any(field.type in ("f32", "f64") for field in struct.fields):
        raise ValueError(f"{kind} is passed by value, and may go in floating-point registers")
    return struct.size
