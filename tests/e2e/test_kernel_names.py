"""A launch is recorded with its kernel's name, however the job came by the handle."""

import pytest

PRELUDE = """
    #include <cuda.h>
    #include <cuda_runtime_api.h>
    #include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void __cudaRegisterFunction(void **, const void *, char *, const char *, int, void *, void *,
                                void *, void *, int *);
    #define REGISTER(handle, name) __cudaRegisterFunction(0, handle, name, name, -1, 0, 0, 0, 0, 0)
    #define GRID (dim3){4, 2, 1}
    #define BLOCK (dim3){128, 1, 1}
    #define LAUNCH(function) cuLaunchKernel(function, 4, 2, 1, 128, 1, 1, 0, 0, 0, 0)
    static char stubs[30000];
    static CUmodule module;
    static CUfunction function;
"""
SCALE = "_Z5scaleIfEvPT_i"


def launches(job, body, cuda=12, **options):
    program = job.compile(f"{PRELUDE} int main(void) {{ {body} return 0; }}", cuda=cuda)
    run = job.run([program], **options).succeeded()
    return [call["args"] for call in run.calls("--function", "*Launch*") if call["depth"] == 0]


def name_of(arguments):
    (key,) = arguments.keys() & {"func", "f", "kernel", "function_address"}
    return arguments[key]


ROUTES = {
    "registration": "cudaLaunchKernel(stubs, GRID, BLOCK, 0, 0, 0);",
    "by symbol": "cudaGetFuncBySymbol(&function, stubs); LAUNCH(function);",
    "module": f"""
        char name[] = "{SCALE}";
        cuModuleGetFunction(&function, module, name);
        memset(name, 'x', sizeof name - 1);
        LAUNCH(function);""",
    "library": f"""
        CUlibrary library; CUkernel kernel;
        cuLibraryLoadData(&library, "", 0, 0, 0, 0, 0, 0);
        cuLibraryGetKernel(&kernel, library, "{SCALE}");
        cuKernelGetFunction(&function, kernel);
        LAUNCH(function);""",
    "as Triton does": f"""
        CUlaunchConfig config = {{4, 2, 1, 128, 1, 1}};
        CUresult (*launch)() = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernelEx");
        cuModuleGetFunction(&function, module, "{SCALE}");
        launch(&config, function, NULL, NULL);""",
    "as nvcc 13 does": """
        cudaError_t __cudaGetKernel(cudaKernel_t *, const void *);
        cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void **, size_t, cudaStream_t);
        cudaKernel_t kernel;
        __cudaGetKernel(&kernel, stubs);
        __cudaLaunchKernel(kernel, GRID, BLOCK, 0, 0, 0);""",
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_demangled_name(job, route):
    start = f'REGISTER(stubs, "{SCALE}"); cudaSetDevice(0); cuModuleLoadData(&module, "");'
    (arguments,) = launches(job, start + ROUTES[route], cuda=13)
    assert "scale<float>" in name_of(arguments)
    assert "128" in str(arguments)


def test_only_launched_kernels_are_stored_and_registration_starts_no_trace(job, tmp_path):
    register = """
        static char names[sizeof stubs][16];
        for (int i = 0; i < sizeof stubs; i++) {
            sprintf(names[i], "kernel_%d", i);
            REGISTER(stubs + i, names[i]);
        }"""
    program = job.compile(f"{PRELUDE} int main(void) {{ {register} }}", cuda=12)
    assert not list(job.run([program]).succeeded().traces.glob("*"))

    body = f"""{register}
        for (int i = 0; i < 30000; i += 100)
            cudaLaunchKernel(stubs + i, GRID, BLOCK, 0, 0, 0);"""
    names = [name_of(each) for each in launches(job, body, traces=tmp_path / "traces")]
    assert names == [f"kernel_{number}" for number in range(0, 30000, 100)]
    (trace,) = (tmp_path / "traces").glob("*.trace")
    assert b"kernel_12300" in trace.read_bytes()
    assert b"kernel_12301" not in trace.read_bytes()


def test_a_forked_child_knows_its_parents_registrations(job):
    body = """
        REGISTER(stubs, "inherited");
        if (fork() == 0)
            return cudaLaunchKernel(stubs, GRID, BLOCK, 0, 0, 0);
        wait(0);"""
    assert [name_of(each) for each in launches(job, body)] == ["inherited"]


def test_a_reused_handle_takes_its_new_name(job):
    driver = """
        int cuLibraryGetKernel(void **kernel) { *kernel = (void *)8; return 0; }
        int cuKernelGetFunction(void **function) { *function = (void *)16; return 0; }
        int cuLaunchKernel(void) { return 0; }"""
    library = job.compile(driver, name="libreusing.so", shared=True)
    body = """
        const char *names[] = {"first", "first", "second", "first", (char *)1};
        for (int i = 0; i < 5; i++) {
            CUkernel kernel;
            cuLibraryGetKernel(&kernel, 0, names[i]);
            cuKernelGetFunction(&function, kernel);
            LAUNCH(function);
        }"""
    names = [name_of(each) for each in launches(job, body, preload=[library])]
    assert names == ["first", "first", "second", "first", "0x10"]


def test_hip_kernels_are_named(job):
    hip = """
        void __hipRegisterFunction(void) {}
        int hipModuleGetFunction(void **function) { *function = (void *)8; return 0; }
        int hipLaunchKernel(void) { return 0; }
        int hipModuleLaunchKernel(void) { return 0; }"""
    library = job.compile(hip, name="libhip.so", shared=True)
    body = f"""
        void *hip = dlopen("{library}", RTLD_NOW);
        #define HIP(name) ((int (*)())dlsym(hip, name))
        HIP("__hipRegisterFunction")(NULL, stubs, "registered", "registered");
        HIP("hipLaunchKernel")(stubs, GRID, BLOCK, NULL, 0L, NULL);
        HIP("hipModuleGetFunction")(&function, NULL, "loaded");
        HIP("hipModuleLaunchKernel")(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);"""
    assert [name_of(each) for each in launches(job, body)] == ["registered", "loaded"]


@pytest.mark.parametrize("version", ["2.14.3", "2.27.7"])
def test_nccls_own_kernels_are_named(job, version):
    run = job.nccl(version, "init allreduce sync", ranks=2).succeeded()
    names = {name_of(call["args"]) for call in run.calls("--function", "*Launch*")}
    assert names
    assert all("Kernel_AllReduce" in name for name in names)


def test_a_capture_and_its_graphs_launch_are_recorded(job):
    body = """
        cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t instance;
        REGISTER(stubs, "captured");
        cudaStreamCreate(&stream);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        if (cudaLaunchKernel(stubs, GRID, BLOCK, 0, 0, stream) ||
            cudaStreamEndCapture(stream, &graph) ||
            cudaGraphInstantiate(&instance, graph, 0) || cudaGraphLaunch(instance, stream))
            return 1;"""
    kernel, graph = launches(job, body)
    assert kernel["func"] == "captured"
    assert kernel["gridDim"] == {"x": 4, "y": 2, "z": 1}
    assert kernel["blockDim"] == {"x": 128, "y": 1, "z": 1}
    assert graph["stream"] == kernel["stream"]


def test_a_kernel_gives_away_an_nccl_whose_calls_are_hidden(job):
    body = 'REGISTER(stubs, "ncclDevKernel_Sum"); cudaLaunchKernel(stubs, GRID, BLOCK, 0, 0, 0);'
    run = job.run([job.compile(f"{PRELUDE} int main(void) {{ {body} }}", cuda=12)]).succeeded()
    assert "NCCL is linked into another library" in " ".join(run.text().split())
