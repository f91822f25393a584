"""Finding and hooking the runtime inside NCCL, checked against each library's symbol table."""

import os
import re
import subprocess
from dataclasses import dataclass

import pytest
from rig import packages
from rig.paths import ROOT

CUDA_OF_NCCL = {"2.14.3": 11, "2.21.5": 11, "2.25.1": 12, "2.27.7": 12, "2.28.9": 13, "2.32.3": 13}
LONGEST_PROLOGUE = 25
# NCCL's own stand-ins for functions that its runtime lacks are a `mov` and a `ret`.
STAND_IN_SIZE = 8
NO_DRIVER_OR_NO_DEVICE = ("cudaGetDevice 35", "cudaGetDevice 100")


@dataclass
class Machine:
    compiler: str
    protection: str
    emulator: tuple = ()


X86 = Machine("cc", "-fcf-protection=full")
ARM = Machine(
    "aarch64-linux-gnu-gcc",
    "-mbranch-protection=standard",
    ("qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"),
)


class Hooker:
    """Builds and runs tests/jobs/hook_runtime.c."""

    def __init__(self, folder, machine):
        self.folder, self.machine = folder, machine
        sources = [ROOT / "tests/jobs/hook_runtime.c", *(ROOT / "preload/patch").glob("*.c")]
        self.program = self.build("hook", *sources, "-O1", "-ldl")

    def build(self, name, *arguments):
        command = [self.machine.compiler, "-D_GNU_SOURCE", f"-I{ROOT}", *arguments]
        subprocess.run([*command, "-o", self.folder / name], check=True, timeout=120)
        return self.folder / name

    def library(self, name, text):
        (self.folder / f"{name}.c").write_text(text)
        flags = ["-shared", "-fPIC", "-nostartfiles", "-O0", self.machine.protection]
        return self.build(f"{name}.so", self.folder / f"{name}.c", *flags)

    def run(self, library, *words, env=None):
        command = [*self.machine.emulator, self.program, library, *words]
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **(env or {})}
        output = subprocess.check_output(command, text=True, timeout=60, env=env)
        lines = [line.split(" ", 1) for line in output.splitlines()]
        hooked = [rest.split() for word, rest in lines if word == "hooked"]
        return dict(lines) | {"hooked": {name: int(address) for name, address in hooked}}


@pytest.fixture(scope="module")
def x86(tmp_path_factory):
    return Hooker(tmp_path_factory.mktemp("x86"), X86)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return Hooker(tmp_path_factory.mktemp("arm"), ARM)


def assert_hooks_match_symbols(result, library):
    table = subprocess.check_output(["readelf", "-sW", library], text=True)
    rows = re.findall(r"(\w{16}) +(\d+) FUNC +LOCAL +\w+ +\d+ (cuda[A-Z]\w+)$", table, re.M)
    symbols = {name: int(address, 16) for address, size, name in rows if int(size) > STAND_IN_SIZE}
    del symbols["cudaGetExportTable"]  # alone among them, it does not name itself
    assert len(symbols) > 250
    assert result["hooked"].keys() == symbols.keys()
    for name, address in symbols.items():
        assert 0 < result["hooked"][name] - address <= LONGEST_PROLOGUE, name
    assert result["report"] == f"{len(symbols)} 0 "


@pytest.mark.parametrize("version", CUDA_OF_NCCL)
def test_every_entry_point_of_a_stripped_nccl_is_hooked(x86, version):
    result = x86.run(packages.stripped_nccl(version))
    assert_hooks_match_symbols(result, packages.nccl(version))
    assert int(result["version"]) // 1000 == CUDA_OF_NCCL[version]


@pytest.mark.parametrize("version", ["2.21.5", "2.32.3"])
def test_hooks_work_with_no_free_memory_nearby(x86, version):
    result = x86.run(packages.nccl(version), "crowded")
    assert int(result["distance"]) > 2**31
    assert_hooks_match_symbols(result, packages.nccl(version))
    assert result["called"] in NO_DRIVER_OR_NO_DEVICE


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2.26.2-arm", "2.32.3-arm"])
def test_every_entry_point_on_aarch64_is_hooked(arm, version):
    result = arm.run(packages.nccl(version))
    assert_hooks_match_symbols(result, packages.nccl(version))
    assert result["called"] in NO_DRIVER_OR_NO_DEVICE


MADE_UP = r"""
static const char *last;
static int enter(const char *name) { last = name; return 7; }
#define ENTRY(symbol, name) static int symbol(int *out) { return *out = enter(name); }
#define OTHER(n) int other##n(void) { return n; }
ENTRY(get_device, "cudaGetDevice") ENTRY(a, "cudaFree") ENTRY(b, "cudaMalloc")
ENTRY(twin1, "cudaTwin") ENTRY(twin2, "cudaTwin")
__attribute__((optimize("O2"))) const char *odd(void) { return "cudaOdd"; }
OTHER(0) OTHER(1) OTHER(2) OTHER(3) OTHER(4) OTHER(5) OTHER(6) OTHER(7) OTHER(8) OTHER(9)
ENTRY(stray1, "cudaMalloc") ENTRY(stray2, "cudaStray")
int ncclCommInitAll(void) { int out, (*volatile call)(int *) = get_device; return call(&out); }
"""


@pytest.mark.parametrize("machine", ["x86", pytest.param("arm", marks=pytest.mark.slow)])
def test_guarded_code_is_hooked_and_doubtful_code_is_left(request, machine):
    hooker = request.getfixturevalue(machine)
    result = hooker.run(hooker.library("made_up", MADE_UP))
    assert result["hooked"].keys() == {"cudaGetDevice", "cudaFree", "cudaMalloc"}
    assert result["report"] == "3 2 a function begins with unfamiliar instructions"
    assert (result["called"], result["returned"]) == ("cudaGetDevice 7", "7")


@pytest.mark.parametrize("refused, gap", [(7, "change its code"), (5, "make new code")])
def test_nothing_changes_where_mprotect_is_refused(x86, refused, gap):
    policy = f"""
        long syscall(long, ...);
        int mprotect(void *at, unsigned long size, int access)
        {{ return access == {refused} ? -1 : syscall(10, at, size, access); }}"""
    env = {"LD_PRELOAD": str(x86.library("policy", policy))}
    result = x86.run(packages.nccl("2.25.1"), env=env)
    assert re.fullmatch(rf"0 3\d\d .*{gap}", result["report"])
    assert "called" not in result
    assert result["returned"] == "1"
