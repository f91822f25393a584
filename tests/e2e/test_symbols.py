"""From addresses to names and lines: with the binaries, without them, and with the wrong ones."""

import os
import socket
import subprocess

import pytest
from rig import packages
from rig.decoder import calls, verdict
from rig.paths import BUILD

SOURCE = """\
extern "C" int cuInit(unsigned);
namespace model {
template <typename T> struct Layer {
    __attribute__((always_inline)) int start() { return cuInit(0) + 1; }
    __attribute__((noinline)) int build()
    {
        return start() * 2;
    }
};
}
int main()
{
    return model::Layer<float>().build() != 2;
}
"""
WITH_LINES = [
    ("model::Layer<float>::start", 4, True),
    ("model::Layer<float>::build", 7, False),
    ("main", 13, False),
]
NAMES_ONLY = [("model::Layer<float>::build", None, False), ("main", None, False)]


def build(folder, *flags, source=SOURCE, compiler="g++"):
    folder.mkdir(exist_ok=True)
    (folder / "program.cc").write_text(source)
    command = [compiler, "-O2", "-g", "-Wl,--build-id", *flags, "program.cc", "-o", "program"]
    subprocess.run(
        [*command, BUILD / "sim/driver/libcuda.so.1"], cwd=folder, check=True, timeout=120
    )
    return folder / "program"


def frames(run, *flags):
    stack = run.verdict(*flags)["findings"][0]["call"]["stack"]
    own = [
        frame for frame in stack if frame["module"] == "program" and frame["function"] != "_start"
    ]
    return [
        (frame["function"], frame["line"], frame["inlined"]) for frame in own if frame["function"]
    ]


def objcopy(*arguments):
    subprocess.run(["objcopy", *arguments], check=True, timeout=60)


@pytest.fixture
def failed(job, tmp_path):
    """The program, and a run in which its call failed."""
    program = build(tmp_path / "bin")
    return program, job.run([program], sim={"FAIL": "cuInit:100"})


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", "-gdwarf-4"),
        ("g++", "-gdwarf-5 -gz"),
        ("g++", "-no-pie"),
        ("g++", "-Wl,--build-id=none"),
        pytest.param("clang++", "-gdwarf-5", marks=pytest.mark.slow),
    ],
)
def test_frames_are_demangled_and_inlined_ones_are_shown(job, tmp_path, compiler, flags):
    program = build(tmp_path / "bin", *flags.split(), compiler=compiler)
    assert frames(job.run([program], sim={"FAIL": "cuInit:100"})) == WITH_LINES


def test_names_outlive_the_binary_and_a_sysroot_brings_lines_back(failed, tmp_path):
    program, run = failed
    image = tmp_path / "image"
    moved = image / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    assert frames(run) == NAMES_ONLY
    assert frames(run, "--sysroot", image) == WITH_LINES
    moved.rename(image / "program.v2")
    assert frames(run, "--sysroot", image) == WITH_LINES
    [line] = calls("--stacks", "--failed", "--sysroot", image, run.traces)
    assert (line["stack"][0]["file"], line["stack"][0]["line"]) == (f"{program}.cc", 4)


def test_separate_debug_files_are_found_by_link_and_by_build_id(failed, tmp_path):
    program, run = failed
    debug = program.with_name("symbols.dbg")
    objcopy("--only-keep-debug", program, debug)
    objcopy("--strip-all", f"--add-gnu-debuglink={debug}", program)
    assert frames(run) == WITH_LINES

    [digest] = [
        m["build_id"]
        for m in run.verdict("--facts")["processes"][0]["modules"]
        if m["path"] == str(program)
    ]
    folder = tmp_path / "root/usr/lib/debug/.build-id" / digest[:2]
    folder.mkdir(parents=True)
    debug.rename(folder / f"{digest[2:]}.debug")
    assert frames(run) == NAMES_ONLY
    assert frames(run, "--sysroot", tmp_path / "root") == WITH_LINES


def test_another_build_is_never_used(failed):
    program, run = failed
    build(program.parent, source="\n\n" + SOURCE)
    assert frames(run) == frames(run, "--sysroot", program.parent) == NAMES_ONLY
    assert any("another build" in note and "program" in note for note in run.verdict()["notes"])


def test_a_binary_without_a_build_id_is_not_used_once_it_has_changed(job, tmp_path):
    program = build(tmp_path / "bin", "-Wl,--build-id=none")
    run = job.run([program], sim={"FAIL": "cuInit:100"})
    build(program.parent, "-Wl,--build-id=none", source="\n\n" + SOURCE)
    assert frames(run) == NAMES_ONLY


def test_whatever_has_taken_the_binarys_place_does_no_harm(failed):
    program, run = failed
    os.truncate(program, program.stat().st_size // 2)
    assert frames(run) == NAMES_ONLY
    program.unlink()
    os.mkfifo(program)
    assert frames(run) == NAMES_ONLY


def test_no_debug_server_is_asked(failed):
    program, run = failed
    objcopy("--strip-all", program)
    with socket.create_server(("127.0.0.1", 0)) as server:
        verdict(run.traces, env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_stripped_nccl_gets_its_line_from_the_index(job):
    run = job.nccl("2.25.1", sim={"PROFILE": "vgpu"}, nccl_file=packages.stripped_nccl("2.25.1"))
    call = run.cause()["call"]
    assert (call["function"], call["stack"][0]["function"]) == ("cudaMemPoolCreate", "commAlloc")
    assert call["source"] == run.nccl_warnings()[0].source == "init.cc:423"


def test_a_name_that_cannot_be_demangled_is_cut_short(job, tmp_path):
    name = "_Z" + "Q" * 200
    source = f"""
    extern "C" int cuInit(unsigned);
    extern "C" int {name}() {{ return cuInit(0); }}
    int main() {{ return {name}(); }}
    """
    run = job.run([build(tmp_path / "bin", "-O0", source=source)], sim={"FAIL": "cuInit:100"})
    assert f" {name[:60]}… " in run.text()
    assert name in run.text("--stacks")


def test_a_lambda_is_named_briefly(job, tmp_path):
    source = """
    extern "C" int cuInit(unsigned);
    namespace { template <typename T> int bind(T flags, void (*)(T)) {
        return [](T given, const char *) { return cuInit(given); }(flags, "");
    } }
    int main() { return bind<int>(0, nullptr); }
    """
    program = build(tmp_path / "bin", "-O0", "-g0", source=source)
    run = job.run([program], sim={"FAIL": "cuInit:100"})
    assert "(anonymous namespace)::bind<…>(…)::{lambda(…)#1}::operator()" in run.text()
    assert "{lambda(int, char const*)#1}" in run.text("--stacks")
