"""Calls that fail in healthy runs. None may be blamed, even if the job then exits with an error."""

from dataclasses import replace

from rig.scenarios import Scenario, fail, sim

JOB = "init allreduce sync"
TWO = {"ranks": 2}
SMALL = sim(MEMORY_MIB=1024)


def healthy(name, survived=None, **fields):
    return Scenario(name, status="ok", survived=survived, **fields)


HEALTHY = [
    healthy(
        "not-ready",
        steps="new_stream launch record ?query ?stream_query",
        options=sim(HANG="cudaLaunchKernel:5"),
        omits=("600",),
    ),
    healthy(
        "retry-after-freeing-the-cache",
        ("expected", "cudaMalloc", 2),
        steps="?allocate:8 ?last_error allocate:8",
        options=fail("cudaMalloc:2:1:1"),
        omits=("cudaGetLastError returned",),
        spares=("out-of-memory", "stale-last-error"),
    ),
    healthy(
        "retry-of-a-segment",
        ("expected", "cuMemCreate", 2),
        steps="device ?create create",
        options=fail("cuMemCreate:2:1:1"),
    ),
    healthy(
        "smaller-workspace",
        ("expected", "cudaMalloc", 2),
        steps="?allocate:4096 ?allocate:2048 allocate:512",
        options=SMALL,
    ),
    healthy(
        "out-of-memory-caught",
        ("expected", "cudaMalloc", 2),
        steps="?allocate:4096 launch",
        options=SMALL,
    ),
    healthy(
        "trial-allocations",
        ("expected", "cudaMallocAsync", 2),
        steps="?allocate_async:4096 allocate_async:1",
        options=SMALL,
    ),
    healthy(
        "peer-access-on-already",
        ("expected", "cudaDeviceEnablePeerAccess", 704),
        steps="device peer:1 ?peer:1",
        options=sim(DEVICES=2),
    ),
    healthy(
        "is-it-pinned",
        ("expected", "cudaPointerGetAttributes", 1),
        steps="?pointer",
        options=fail("cudaPointerGetAttributes:1"),
    ),
    healthy(
        "runtime-unloading",
        ("expected", "cudaEventQuery", 4),
        steps="record query_at_exit",
        options=fail("cudaEventQuery:4"),
    ),
    healthy(
        "symmetric-memory-without-multicast",
        ("degraded", "cuMulticastCreate", 801),
        steps="device ?SymmetricMemory",
        options=fail("cuMulticastCreate:801"),
        spares=("multicast-setup",),
    ),
    healthy("no-context-yet", ("expected", "cuCtxGetDevice", 201), steps="init ?context"),
    healthy(
        "optional-symbol",
        ("expected", "cuModuleGetGlobal", 500),
        steps="device ?global",
        options=fail("cuModuleGetGlobal:500"),
    ),
    healthy("function-from-a-newer-driver", steps="init ?lookup:99000"),
    healthy(
        "fabric-handle-tried-first",
        ("expected", "cuMemCreate", 800),
        steps="device ?create:8 create:1",
        options=fail("cuMemCreate:800:1:1"),
        spares=("fabric-handle-refused",),
    ),
    healthy(
        "nccl-tries-a-fabric-handle",
        ("expected", "cuMemCreate", 801),
        steps="device nccl_allocate",
        options=fail("cuMemCreate:801:2:1", ATTRIBUTES="128:1,141:1,134:0"),
        spares=("fabric-handle-refused", "memory-mapping-unsupported"),
    ),
    healthy(
        "nccl-host-memory-probe",
        ("degraded", "cuMemCreate", 1),
        nccl=f"2.27.7 {JOB}",
        options=TWO | fail("cuMemCreate:1:1:1", ATTRIBUTES="141:1,134:0", OFF="p2p"),
        spares=("host-memory-probe-uneven", "nccl-cumem-host"),
    ),
    healthy(
        "nccl-legacy-ipc-probe",
        ("expected", "cudaIpcGetMemHandle", 801),
        nccl=f"2.14.3 {JOB}",
        options=TWO | fail("cudaIpcGetMemHandle:801"),
        spares=("ipc-unsupported",),
    ),
    healthy(
        "nccl-skips-other-gpus-kernels",
        ("expected", "cudaFuncGetAttributes", 209),
        nccl=f"2.27.7 {JOB}",
        options=TWO | fail("cudaFuncGetAttributes:209:2:3"),
        spares=("no-kernel-image",),
    ),
    healthy(
        "nccl-peer-access-probe",
        ("expected", "cudaDeviceCanAccessPeer", 801),
        nccl=f"2.25.1 {JOB}",
        options=TWO | fail("cudaDeviceCanAccessPeer:801"),
    ),
    healthy(
        "nccl-in-one-process",
        nccl="2.25.1 init,how=all allreduce,times=2 sync",
        options={"devices": 3},
    ),
    healthy("nccl-in-progress", nccl="2.27.7 init,how=nonblocking allreduce sync", options=TWO),
    healthy("nvlink-queries", nccl=f"2.32.3 {JOB}", options=TWO),
]


def then_exit(scenario):
    job = "steps" if scenario.steps else "nccl"
    script = getattr(scenario, job) + (" quit:3" if scenario.steps else " exit,code=3")
    name = f"{scenario.name}-then-exit-3"
    return replace(scenario, name=name, status="failed", slow=bool(scenario.nccl), **{job: script})


SCENARIOS = [
    *HEALTHY,
    *(then_exit(row) for row in HEALTHY if row.name != "out-of-memory-caught"),
    healthy(
        "no-gpu-wanted",
        ("expected", "cudaGetDeviceCount", 100),
        steps="?count",
        options=fail("cuInit:100"),
        spares=("no-cuda-device",),
    ),
    healthy(
        "no-driver-wanted",
        ("expected", "cudaGetDeviceCount", 35),
        steps="?count",
        options=sim(DRIVER=11040),
        spares=("driver-too-old",),
    ),
]
