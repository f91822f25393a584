"""The call-site index: its generator on small sources, and its facts against NVIDIA's builds."""

import mmap
import re
import subprocess

import pytest
from nccl_index import extract, table
from nccl_index.sites import Site
from rig import packages

MACROS = """
#define CUDACHECK(cmd) do { if (cmd) WARN("failed"); } while (0)
#define NCCLCHECK(call) do { if (call) \\
    INFO(0, "%s:%d", __FILE__, __LINE__); } while (0)
"""
SOURCE = """\
namespace {
static int first(int a) {  // CUDACHECK(cudaNothing()); }
  CUDACHECK(cudaMalloc(&p,
                       size("}")));
#if NEW
  if (a) {
#else
  if (!a) {
#endif
    NCCLCHECK(second<1>(a));
  }
  cudaError_t res = cudaIpcGetMemHandle(&h, p);
  if (res != cudaSuccess) {
    WARN("no handle");
  } else {
    WARN("about something else");
  }
  CUDACHECK(res);
}
}
int Pool::third(int a) {
  if (a) n = recv(a);
  if (!a) n = send(a);
  if (n == -1) WARN("either one");
}
"""


def test_generator_follows_a_repository(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", "-C", tmp_path, *identity, *arguments], check=True, timeout=60)

    git("init", "-q")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/checks.h").write_text(MACROS)
    index = table.Table()
    for tag, padding in [("v2.6.4-1", 5), ("v2.9.6-1", 0), ("v2.10.3-1", 0), ("v2.11.4-1", 1)]:
        (tmp_path / "src/init.cc").write_text("\n" * padding + SOURCE)
        git("add", ".")
        git("commit", "-q", "--allow-empty", "-m", tag)
        git("tag", tag)
    for release, tag in extract.release_tags(tmp_path).items():
        index.add(release, extract.release_sites(tmp_path, tag))

    assert index.releases == ["2.9.6", "2.10.3", "2.11.4"]
    assert list(index.files["init.cc"]) == ["2.9.6", "2.11.4"]
    assert index.files["init.cc"]["2.9.6"] == {
        Site("first", "check", "cudaMalloc", 3, 4),
        Site("first", "check", "second", 10, 10),
        Site("first", "call", "cudaIpcGetMemHandle", 12, 12),
        Site("first", "warn", "cudaIpcGetMemHandle", 14, 14),
        Site("first", "warn", "?", 16, 16),
        Site("first", "check", "cudaIpcGetMemHandle", 18, 18),
        Site("Pool::third", "warn", "?", 24, 24),
    }
    assert table.load(table.dump(index)) == index


def compiled_warnings(library):
    """The file, line and format of each WARN, from the arguments of its call to the logger."""
    command = ["objdump", "-dC", "-j", ".text", "--no-show-raw-insn", library]
    listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    step = re.compile(
        r"\tmov +\$0x(?P<value>\w+),%(?P<number>ecx|edi)$"
        r"|\tlea .*,%(?P<pointer>rdx|r8) +# (?P<address>\w+)"
        r"|\t(?:call|jmp|ret)(?P<target>.*)",
        re.MULTILINE,
    )
    with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        held = {}
        for match in step.finditer(listing.stdout):
            if match["number"]:
                held[match["number"]] = int(match["value"], 16)
            elif match["pointer"]:
                start = int(match["address"], 16)
                held[match["pointer"]] = image[start : start + 200].split(b"\0")[0]
            else:
                if "<ncclDebugLog(" in match["target"] and len(held) == 4 and held["edi"] == 2:
                    yield held["rdx"].decode(), held["ecx"], held["r8"].decode()
                held = {}


@pytest.mark.parametrize("release", ["2.14.3", "2.21.5", "2.25.1", "2.27.7", "2.28.9"])
def test_every_warning_in_a_real_build_is_indexed(release):
    index = table.load(table.PATH.read_text())
    until = index.releases[: index.releases.index(release) + 1]
    printed = {}
    for path, history in index.files.items():
        for site in next((history[r] for r in reversed(until) if r in history), ()):
            if site.kind != "call":
                for line in (site.first, site.last):
                    printed[path.split("/")[-1], line] = site.call

    warnings = set(compiled_warnings(packages.nccl(release)))
    assert len(warnings) > 300
    wrong = []
    for path, line, message in warnings:
        call = printed.get((path.split("/")[-1], line))
        expected = {"Cuda failure '%s'": r"cu(da)?[A-Z]|\?", "Cuda failure %d '%s'": r"cu[A-Z]|\?"}
        if call is None or not re.match(expected.get(message, ""), call):
            wrong.append((path, line, message, call))
    assert wrong == []
