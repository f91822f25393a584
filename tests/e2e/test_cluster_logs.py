"""Verdicts from the lines that RCCL, NCCL's network code and a cluster's other tools print."""

import pytest
from rig.decoder import findings, verdict

NCCL = "gpu-a:71:71 [0] NCCL INFO NCCL version 2.19.3+cuda12.3\n"
RCCL = "RCCL version : 2.21.5-HEAD:0cbce2a\n"
NO_FILE = "cannot open shared object file: No such file or directory"
ABI = "libibverbs: Warning: Driver bnxt_re does not support the kernel ABI of 8 (supports 1 to 1)"
COMPLETION = "NET/IB : Got completion from peer 10.1.0.7<4412> with error {}, opcode 0, len 0"


def warn(source, message, banner=NCCL):
    return f"{banner}gpu-a:71:90 [0] {source} NCCL WARN {message}\n"


def judge(tmp_path, text):
    (tmp_path / "job.log").write_text(text + "\n")
    return verdict(tmp_path / "job.log")


def fires(rule, text, advice):
    return pytest.param(rule, text, advice, marks=pytest.mark.fires(rule), id=rule)


def spares(rule, text):
    return pytest.param(rule, text, marks=pytest.mark.spares(rule), id=rule)


CAUSES = [
    fires(
        "cluster-library-missing",
        f"all_reduce_perf: error while loading shared libraries: librccl.so.1: {NO_FILE}",
        "-x LD_LIBRARY_PATH",
    ),
    fires(
        "mpi-connection-refused",
        "[gpu-a:4411] mca_btl_tcp: send() to socket failed: Connection refused (111)",
        "virbr0",
    ),
    fires("perftest-memory-type", " Unsupported memory type", "--enable-rocm"),
    fires("perftest-rocm-device", "Couldn't initialize ROCm device", "tracedump doctor"),
    fires("perftest-connect", "Couldn't connect to 10.1.0.7:18515", "-p"),
    fires("perftest-queue-pair", "Unable to create QP.\nFailed to create QP.", "rping"),
    fires("perftest-completion", " Completion with error at client", "MTU 9000"),
    fires(
        "hip-no-device",
        "RuntimeError: HIP error: no ROCm-capable device is detected",
        "video,render",
    ),
    fires(
        "hip-ipc-either",
        warn("transport/p2p.cc:235", "hipIpcGetMemHandle failed : invalid argument", RCCL),
        "iommu=pt",
    ),
    fires(
        "memlock-limit",
        warn(
            "misc/ibvwrap.cc:187",
            "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
        ),
        "limits.conf",
    ),
    fires(
        "nofile-limit",
        warn("misc/socket.cc:428", "Call to accept failed : Too many open files"),
        "1048576",
    ),
    fires(
        "verbs-dmabuf",
        warn(
            "misc/ibvwrap.cc:288",
            "Call to ibv_reg_dmabuf_mr failed with error Operation not supported",
        ),
        "NCCL_DMABUF_ENABLE=0",
    ),
    fires(
        "completion-no-answer",
        warn("transport/net_ib.cc:1296", COMPLETION.format(12)),
        "NCCL_IB_GID_INDEX",
    ),
    fires(
        "shm-too-small",
        warn(
            "include/shm.h:48",
            "Error while creating shared memory segment nccl-shm-recv-1c5d-0-1-0 (size 9637888)",
        ),
        "--shm-size",
    ),
    fires("nvidia-device-nodes", "Failed to initialize NVML: Unknown Error", "Recreate"),
]

LOOK_ALIKES = [
    spares(
        "cluster-library-missing",
        f"{NCCL}gpu-a:71:71 [0] NCCL INFO NET/Plugin : dlerror=librccl-net.so: {NO_FILE}",
    ),
    spares(
        "cluster-library-missing",
        f"app: error while loading shared libraries: libGL.so.1: {NO_FILE}",
    ),
    spares("mpi-connection-refused", f"{NCCL}metrics: send failed: Connection refused"),
    spares("perftest-memory-type", f"{NCCL}Unsupported memory format, using the default"),
    spares("perftest-rocm-device", f"{NCCL}Couldn't initialize the profiler"),
    spares("perftest-connect", f"{NCCL}Couldn't connect to metrics:8080, will try again"),
    spares("perftest-queue-pair", f"{NCCL}Failed to create the cache folder"),
    spares("perftest-completion", f"{NCCL}Completion with errors: 0 of 100"),
    spares("verbs-abi-mismatch", f"{NCCL}libibverbs: Warning: couldn't open config directory"),
    spares(
        "shm-too-small",
        warn(
            "misc/shmutils.cc:114",
            "Error while attaching to shared memory segment /dev/shm/nccl-x (size 0)",
        ),
    ),
    spares(
        "nofile-limit",
        warn("misc/socket.cc:428", "Call to accept failed : Too many open files in system"),
    ),
]


@pytest.mark.parametrize(("rule", "text", "advice"), CAUSES)
def test_a_line_is_explained(tmp_path, rule, text, advice):
    (cause,) = findings(judge(tmp_path, text), "cause")
    assert cause["rule"] == rule
    assert advice in " ".join(cause["fixes"])


@pytest.mark.parametrize(("rule", "text"), LOOK_ALIKES)
def test_a_look_alike_is_not(tmp_path, rule, text):
    assert rule not in [finding["rule"] for finding in judge(tmp_path, text)["findings"]]


def test_a_completions_status_is_not_read_as_an_errno(tmp_path):
    call = judge(tmp_path, warn("net_ib.cc:1296", COMPLETION.format(12)))["findings"][0]["call"]
    assert (call["code"], call["code_name"]) == (12, "IBV_WC_RETRY_EXC_ERR")


@pytest.mark.fires("verbs-abi-mismatch")
def test_warnings_about_the_host_are_never_a_cause(tmp_path):
    numa = warn("init.cc:142", "NUMA auto balancing enabled which can lead to variability", RCCL)
    iommu = warn("init.cc:163", 'Missing "iommu=pt" from kernel command line', "")
    result = judge(tmp_path, f"{ABI}\n{numa}{iommu}")
    assert findings(result, "cause") == []
    rules = {finding["rule"] for finding in findings(result, "degraded")}
    assert rules == {"verbs-abi-mismatch", "host-numa-balancing"}
