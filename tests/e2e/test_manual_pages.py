"""The man pages and the completion know every command, flag and variable."""

import re
import subprocess

import pytest
from rig.decoder import tracedump
from rig.paths import BUILD, LIBTRACE, ROOT, TRACEDUMP

COMMANDS = re.findall(r"^ +X\((\w+),", (ROOT / "decoder/commands/commands.h").read_text(), re.M)


def flags_of(*command):
    options = tracedump(*command, "--help").stdout.partition("\nOptions")[2]
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", options, re.M))


def page(name):
    return re.sub(r"\\f[BIR]|\\&|\\(?=-)", "", (BUILD / "gen" / name).read_text())


def complete(*words):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _tracedump "$1" "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "-", ROOT / "tools/package/completion.bash", TRACEDUMP, *words]
    return set(subprocess.check_output(command, text=True, timeout=60).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_page_and_is_completed(command):
    flags = flags_of(command)
    assert "--help" in flags
    (section,) = (
        s for s in page("tracedump.1").split("\n.SS ") if s.startswith(f"tracedump {command} ")
    )
    assert flags - {"--help"} <= set(re.findall(r"--[\w-]+", section))
    assert complete(command, "--") == flags


def test_the_first_word_is_completed():
    assert complete("") == set(COMMANDS)
    assert complete("-") == flags_of() >= {"--json", "--version"}
    assert complete("k8s", "") == {"patch"}


def test_every_variable_is_in_the_librarys_page():
    variables = {name.decode() for name in re.findall(rb"LIBTRACE_[A-Z_]+", LIBTRACE.read_bytes())}
    assert set(re.findall(r"LIBTRACE_[A-Z_]+", page("libtrace.7"))) == variables
