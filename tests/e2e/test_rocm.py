"""Traces of HIP and RCCL jobs: on simulated libraries, and on real HIP with no device."""

import pytest
from rig import packages
from rig.decoder import findings
from rig.hosts import DENIED, SIM_HOST, Host
from rig.paths import JOBS, ROOT

LEGACY = "HSA_ENABLE_IPC_MODE_LEGACY"
NO_IPC = {"FAIL": "hipIpcGetMemHandle:1"}
NO_DEVICE = {"FAIL": "hipGetDeviceCount:100"}


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host", "amd")


def run_hip(job, host, steps, sim=None, env=None):
    env = {"LD_LIBRARY_PATH": SIM_HOST} | (env or {})
    return job.run([SIM_HOST / "hip_job", *steps.split()], **host.job_options(sim, env=env))


def called(finding):
    return finding["call"]["function"], finding["call"]["code"]


def advice(finding):
    return " ".join(finding["fixes"])


def check_real_hip(job, host, library, step, function, code):
    program = job.compile(JOBS / "hip.c", f"-I{ROOT}", library, "-Wl,--allow-shlib-undefined")
    host.remove("sys/module/amdgpu", "dev/kfd")
    env = {"ROCR_VISIBLE_DEVICES": "-1", "LD_LIBRARY_PATH": getattr(library, "parent", None)}
    run = job.run([program, step], **host.job_options(env=env))
    assert f"{step} gave {code}" in run.output
    cause = run.cause()
    assert (*called(cause), cause["rule"]) == (function, code, "amdgpu-not-loaded")
    assert cause["call"]["stack"][0]["file"].endswith("hip.c")
    assert "modprobe amdgpu" in advice(cause)


@pytest.mark.fires("amdgpu-not-loaded")
@pytest.mark.parametrize(
    "case", [("count", "hipGetDeviceCount", 100), ("malloc", "hipMalloc", 101)]
)
def test_real_hip_5_with_no_device(job, host, case):
    check_real_hip(job, host, "-l:libamdhip64.so.5", *case)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [("malloc", "hipMalloc"), ("malloc-by-address", "hipGetProcAddress")]
)
def test_real_hip_6_with_no_device(job, host, case):
    check_real_hip(job, host, packages.find("hip-loadable", "libamdhip64.so.6"), *case, 100)


@pytest.mark.fires("amd-device-nodes")
@pytest.mark.spares("amdgpu-not-loaded")
@pytest.mark.spares("hip-no-device")
def test_a_user_outside_the_groups(job, host):
    cause = run_hip(job, host.chmod("dev/kfd", DENIED), "count", NO_DEVICE).cause()
    assert cause["rule"] == "amd-device-nodes"
    assert "video,render" in advice(cause)


@pytest.mark.fires("hip-no-device")
@pytest.mark.spares("amd-device-nodes")
def test_gpus_hidden_by_a_variable(job, host):
    cause = run_hip(job, host, "count", NO_DEVICE, {"HIP_VISIBLE_DEVICES": 9}).cause()
    assert cause["rule"] == "hip-no-device"
    assert "HIP_VISIBLE_DEVICES=9" in cause["evidence"]


@pytest.mark.fires("hip-ipc-legacy-mode")
@pytest.mark.spares("hip-ipc-iommu")
@pytest.mark.parametrize("steps", ["malloc export", "rccl"])
def test_ipc_fails_for_the_images_variable(job, host, steps):
    cause = run_hip(job, host, steps, NO_IPC, {LEGACY: 1}).cause()
    assert (*called(cause), cause["rule"]) == ("hipIpcGetMemHandle", 1, "hip-ipc-legacy-mode")
    assert cause["fixes"] == [f"Set {LEGACY}=0"]


@pytest.mark.fires("hip-ipc-iommu")
@pytest.mark.spares("hip-ipc-legacy-mode")
@pytest.mark.parametrize("steps", ["malloc export", "rccl"])
def test_ipc_fails_for_the_iommu(job, host, steps):
    cause = run_hip(job, host.iommu("DMA-FQ"), steps, NO_IPC, {LEGACY: 0}).cause()
    assert (*called(cause), cause["rule"]) == ("hipIpcGetMemHandle", 1, "hip-ipc-iommu")
    assert "iommu=pt" in advice(cause)
    assert LEGACY not in advice(cause)


def test_with_both_causes_present_neither_is_sure(job, host):
    cause = run_hip(job, host.iommu("DMA"), "malloc export", NO_IPC, {LEGACY: 1}).cause()
    assert cause["confidence"] == "possible"
    assert LEGACY in advice(cause) and "iommu=pt" in advice(cause)


@pytest.mark.spares("hip-ipc-either")
def test_with_neither_present_neither_is_blamed(job, host):
    cause = run_hip(job, host, "malloc export", NO_IPC).cause()
    assert called(cause) == ("hipIpcGetMemHandle", 1)
    assert LEGACY not in advice(cause) and "iommu" not in advice(cause)


@pytest.mark.fires("hip-pcie-atomics")
@pytest.mark.spares("hip-pcie-atomics")
@pytest.mark.parametrize("present", [False, True])
def test_a_slot_without_atomics(job, host, present):
    cause = run_hip(job, host.atomics(present), "launch", {"FAIL": "hipLaunchKernel:401"}).cause()
    assert called(cause) == ("hipLaunchKernel", 401)
    assert (cause["rule"] == "hip-pcie-atomics") != present


def test_a_function_from_hip_get_proc_address_is_traced(job, host):
    cause = run_hip(job, host, "malloc-by-address", {"FAIL": "hipMalloc:2"}).cause()
    assert called(cause) == ("hipMalloc", 2)


def test_rccl_is_told_from_nccl(job, host):
    run = run_hip(job, host, "rccl", NO_IPC)
    assert run.cause()["chain"] == ["ncclCommInitRank", "hipIpcGetMemHandle"]
    assert "RCCL 2.21.5" in run.text()
    assert "NCCL 2.21.5" not in run.text()


def test_rccls_probe_and_warnings_fail_nothing(job, host):
    host.write({"proc/sys/kernel/numa_balancing": 1})
    result = run_hip(job, host, "rccl", {"FAIL": "hipExtMallocWithFlags:2"}).succeeded().verdict()
    assert result["status"] == "ok"
    assert findings(result, "degraded")[0]["call"]["function"] == "hipExtMallocWithFlags"
