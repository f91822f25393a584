"""Prints a man page's scdoc source, with each command's --help in place of @COMMANDS@.

usage: man_page.py SOURCE TRACEDUMP
"""

import re
import subprocess
import sys
from pathlib import Path

OPTION = re.compile(r" +(?:(-\w), )?(--[\w-]+)(?: (\S+))? {2,}(.*)")


def help_of(*command: str) -> str:
    return subprocess.check_output([*command, "--help"], text=True, timeout=60)


def escape(text: str) -> str:
    return re.sub(r"([\\*_])", r"\\\1", text)


def paragraph(text: str) -> str:
    """Indented lines are examples or tables, and keep their layout."""
    if re.search(r"^ ", text, re.M):
        return "```\n" + text.replace("\\", "\\\\") + "\n```"
    return escape(" ".join(text.split()))


def option(letter: str, name: str, value: str, meaning: str) -> str:
    spellings = ", ".join(f"*{each}*" for each in (letter, name) if each)
    return spellings + (f" _{escape(value)}_" if value else "") + f"\n\t{escape(meaning)}"


def section(program: str, command: str) -> list[str]:
    text, _, options = help_of(program, command).partition("\n\nOptions:\n")
    usage, *description = text.split("\n\n")
    return [
        "## " + escape(usage.removeprefix("Usage: ")),
        *map(paragraph, description),
        *(option(*found) for found in OPTION.findall(options) if found[1] != "--help"),
    ]


def main(source: str, program: str) -> None:
    listing = help_of(program).partition("\nCommands:\n")[2].partition("\n\n")[0]
    blocks = ["Each takes *-h* or *--help*."]
    for line in listing.splitlines():
        blocks += section(program, line.split()[0])
    sys.stdout.write(Path(source).read_text().replace("@COMMANDS@", "\n\n".join(blocks)))


if __name__ == "__main__":
    main(*sys.argv[1:])
