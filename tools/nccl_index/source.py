"""Splits a C++ file into the tokens of each function.

A compiler would need the CUDA headers of every release, and would drop the branches of #if that
one build leaves out. A log can come from any build, so this reads the text as it stands.
"""

import re
from dataclasses import dataclass, field

TOKEN = re.compile(
    r"""(?P<directive>^[ \t]*\#(?:\\\n|/\*.*?\*/|[^\n])*)
      | (?P<comment>//[^\n]*|/\*.*?\*/)
      | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
      | \d[\w.']* | \w+ | -> | :: | [=!<>+\-|&*/]= | \S""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
DEFINE = re.compile(r"\s*#\s*define\s+(\w+)\((.*)", re.DOTALL)
DIRECTIVE = re.compile(r"\s*#\s*(\w*)")
NOT_NAMES = {"__attribute__", "alignas", "decltype", "noexcept", "throw", "__launch_bounds__"}


@dataclass(frozen=True)
class Token:
    text: str
    line: int
    blocks: tuple[int, ...] = ()  # the braces around it, as positions among the function's tokens

    def is_name(self) -> bool:
        return self.text.isidentifier()


@dataclass
class Function:
    name: str
    tokens: list[Token] = field(default_factory=list)


@dataclass
class Source:
    functions: list[Function] = field(default_factory=list)
    macros: dict[str, set[str]] = field(default_factory=dict)  # the words in each macro's body


def function_name(head: list[str]) -> str | None:
    """The function that the tokens before a brace declare; None for a struct or a namespace."""
    name = None
    depth = 0
    for at, text in enumerate(head):
        if text == "(" and depth == 0 and at > 0:
            if head[at - 1].isidentifier() and head[at - 1] not in NOT_NAMES:
                name = head[at - 1]
                if at > 2 and head[at - 2] == "::":
                    name = f"{head[at - 3]}::{name}"
        elif depth == 0 and text in ("namespace", "struct", "class", "union", "enum"):
            name = None
        elif depth == 0 and text == ":" and name:
            break  # a constructor's initialisers follow
        depth += (text == "(") - (text == ")")
    return name


def parse(text: str) -> Source:
    source = Source()
    head: list[str] = []
    blocks: tuple[int, ...] = ()
    at_if: list[tuple[int, ...]] = []
    line, counted = 1, 0
    for match in TOKEN.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        word = match.group()
        if match.lastgroup == "comment":
            continue
        if match.lastgroup == "directive":
            if define := DEFINE.match(word):
                source.macros.setdefault(define[1], set()).update(re.findall(r"\w+", define[2]))
            directive = DIRECTIVE.findall(word)[0]
            # Each branch may open the same brace, so each starts from the depth of the #if.
            if directive.startswith("if"):
                at_if.append(blocks)
            elif directive in ("else", "elif") and at_if:
                blocks = at_if[-1]
            elif directive == "endif" and at_if:
                at_if.pop()
        elif blocks:
            tokens = source.functions[-1].tokens
            tokens.append(Token(word, line, blocks))
            if word == "{":
                blocks = (*blocks, len(tokens) - 1)
            elif word == "}":
                blocks = blocks[:-1]
        elif word in ("{", "}", ";"):
            if word == "{" and (name := function_name(head)):
                source.functions.append(Function(name, [Token(word, line)]))
                blocks = (0,)
            head = []
        else:
            head.append(word)
    return source
