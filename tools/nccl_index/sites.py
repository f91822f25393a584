"""Finds the call sites of one function, and the call that each check or warning is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nccl_index.source import Function, Token

UNKNOWN = "?"
GPU_CALL = re.compile(r"(cuda|cu|nvml)[A-Z]\w+|(ibv|mlx5dv|gdr)_\w+")
NOT_CALLS = re.compile(
    r"if|for|while|switch|return|sizeof|decltype|void|int|bool|[A-Z_0-9]+|\w+_t|CU\w+|cuda_clear"
    r"|\w+GetError(String|Name)|nvmlErrorString|strerror|__builtin_expect"
)
SYSTEM_CALL = re.compile(
    r"accept|bind|calloc|close|connect|dl(m?open|v?sym)|f?(open|read|write)|f?stat|ftruncate|listen"
    r"|(posix_)?fallocate|get(addrinfo|hostname|ifaddrs|sockopt|sockname)|malloc|mkstemp|m(un)?map"
    r"|poll|posix_memalign|pthread_\w+|realloc|realpath|(recv|send)(msg)?|setsockopt|shm_\w+"
    r"|socket|unlink"
)
STATUS_VARIABLE = re.compile(r"\w*(err|res|ret|result|status)\d?", re.IGNORECASE)
MESSAGES = {"WARN", "INFO", "INFO_LOC"}
CHATTER = {"INFO", "TRACE", "TRACE_CALL", "VERSION"}  # they pass __LINE__ on, but report no failure


@dataclass(frozen=True, order=True)
class Site:
    function: str
    kind: str  # "check": a macro reports the call; "warn": a message may; "call": nothing does
    call: str
    first: int
    last: int


def reporting_macros(macros: dict[str, set[str]]) -> frozenset[str]:
    """The macros that print the line where they are used."""
    found = {"WARN", "INFO_LOC", "__LINE__"}
    while more := {name for name, words in macros.items() if words & found} - found - CHATTER:
        found |= more
    return frozenset(name for name in found - MESSAGES if name.isupper() and name[0] != "_")


def plain_name(name: str) -> str:
    """NCCL calls most libraries through a pointer that is named after the function."""
    return re.sub(r"^pfn_|(?<=^nvml)Internal|(?<=_)internal_", "", name)


def is_external(name: str) -> bool:
    return bool(GPU_CALL.fullmatch(name) or SYSTEM_CALL.fullmatch(name))


class Body:
    """A function's tokens. Positions are indexes into them, and ranges leave out their end."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.partner: dict[int, int] = {}
        opened = []
        for at, token in enumerate(tokens):
            if token.text == "(":
                opened.append(at)
            elif token.text == ")" and opened:
                self.partner[at] = opened.pop()
                self.partner[self.partner[at]] = at

    def text(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def call_at(self, at: int) -> str | None:
        """The function whose name is at this position, if it is called there."""
        name = plain_name(self.text(at))
        through_pointer = self.text(at - 2) == "CUPFN" and self.text(at + 2) == "("
        template = [self.text(at + i) for i in (1, 3, 4)] == ["<", ">", "("]
        if not name.isidentifier() or NOT_CALLS.fullmatch(name):
            return None
        return name if self.text(at + 1) == "(" or through_pointer or template else None

    def calls(self, start: int, end: int) -> list[str]:
        return [name for at in range(start, end) if (name := self.call_at(at))]

    def assigned_call(self, variable: str, use: int) -> str | None:
        """The call whose result the variable holds at `use`, if every path agrees."""
        found: set[str | None] = set()
        for at in range(use - 1, 0, -1):
            if self.text(at) != variable or self.text(at + 1) != "=":
                continue
            end = next((i for i in range(at, use) if self.text(i) == ";"), use)
            found.add(next(iter(self.calls(at, end)), None))
            blocks = self.tokens[at].blocks
            conditional = self.text(at - 1) in (")", "else")
            if not conditional and self.tokens[use].blocks[: len(blocks)] == blocks:
                break
        return found.pop() if len(found) == 1 else None

    def checked_call(self, macro: int) -> str | None:
        start, end = macro + 2, self.partner[macro + 1]
        name = self.text(macro)
        if name.startswith(("IBV_", "MLX5DV_")):
            quoted = [t.text.strip('"') for t in self.tokens[start:end] if t.text[0] == '"']
            return quoted[0] if quoted else None
        if name == "NVMLCHECK":
            return self.text(start)
        if not re.search("CHECK|WAIT", name):
            return None
        if self.text(start + 1) in (",", ")"):
            return self.assigned_call(self.text(start), macro)
        return next(iter(self.calls(start, end)), None)

    def conditions(self, at: int) -> Iterator[tuple[int, int]]:
        """The conditions of the `if` statements directly around a position, innermost first."""
        for start in (at, *reversed(self.tokens[at].blocks)):
            opening = self.partner.get(start - 1, 0) if self.text(start - 1) == ")" else 0
            if self.text(opening - 1) == "if":
                yield opening + 1, start - 1
            elif start != at:
                return

    def warned_call(self, warn: int) -> str | None:
        """The call that a message reports: the one it names, or the one its `if` tests."""
        arguments = self.tokens[warn : self.partner[warn + 1]]
        message = " ".join(t.text for t in arguments if t.text[0] == '"')
        words: list[str] = re.findall(r"\w+", message)
        earlier = set(self.calls(0, warn))
        for word in words:
            if word in earlier and GPU_CALL.fullmatch(word):
                return word
        for word in (t.text for t in arguments if STATUS_VARIABLE.fullmatch(t.text)):
            if (call := self.assigned_call(word, warn)) and GPU_CALL.fullmatch(call):
                return call
        for start, end in self.conditions(warn):
            tested = self.calls(start, end)
            names = [t.text for t in self.tokens[start:end] if t.is_name()]
            tested += [call for name in names if (call := self.assigned_call(name, start))]
            status = "ncclSuccess" in names and "!=" in map(self.text, range(start, end))
            candidates = {call for call in tested if status or is_external(call)}
            if len(candidates) == 1:
                return candidates.pop()
            if "errno" not in names:
                break
        return None


def find_sites(function: Function, checks: frozenset[str]) -> Iterator[Site]:
    body = Body(function.tokens)
    checked: tuple[str | None, int] = (None, 0)
    for at, token in enumerate(function.tokens):
        call = body.call_at(at)
        if call and GPU_CALL.fullmatch(call) and not (call == checked[0] and at < checked[1]):
            yield Site(function.name, "call", call, token.line, token.line)
        if body.text(at + 1) != "(" or at + 1 not in body.partner:
            continue
        end = body.partner[at + 1]
        lines = token.line, function.tokens[end].line
        if token.text in checks:
            checked = body.checked_call(at), end
            yield Site(function.name, "check", checked[0] or UNKNOWN, *lines)
        elif token.text in MESSAGES:
            prints_line = any(t.text == "__LINE__" for t in function.tokens[at:end])
            if token.text != "INFO" or prints_line:
                yield Site(function.name, "warn", body.warned_call(at) or UNKNOWN, *lines)
