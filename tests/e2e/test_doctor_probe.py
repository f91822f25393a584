"""`tracedump doctor --probe` on the simulated driver, with stock NCCL, and on real HIP."""

import re
import subprocess

import pytest
from rig import machine, packages
from rig.hosts import Host, warnings
from rig.paths import BUILD

TESTS = ["driver", "memory-pools", "virtual-memory", "ipc", "managed-memory", "host-registration"]


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host")


def probe(host, *flags, nccl=None, **switches):
    env = machine.environment("sim", nccl or "2.25.1", None)
    if nccl:  # the simulator takes over its runtime only if it is loaded from the start
        env["LD_PRELOAD"] += f":{packages.nccl(nccl)}"
    else:
        env = {"LD_LIBRARY_PATH": f"{BUILD}/sim/driver:{host.root}/lib"}
        host.write({"lib/libnccl.so.2": "not a library, which hides any that is installed"})
    env |= {f"SIM_{name}": value for name, value in switches.items()}
    checks = host.checks("--probe", *flags, env=env)
    return {rule[len("probe-") :]: c for rule, c in checks.items() if rule.startswith("probe-")}


def advice(check):
    return " ".join(check["fixes"])


@pytest.mark.spares("probe-driver")
@pytest.mark.spares("probe-memory-pools")
@pytest.mark.spares("probe-virtual-memory")
@pytest.mark.spares("probe-ipc")
@pytest.mark.spares("probe-managed-memory")
@pytest.mark.spares("probe-host-registration")
@pytest.mark.spares("probe-peer-copy")
@pytest.mark.spares("probe-nccl")
def test_healthy_gpus_pass_every_try(host):
    checks = probe(host, nccl="2.25.1", DEVICES=3)
    assert [checks[test]["result"] for test in [*TESTS, "peer-copy", "nccl"]] == ["ok"] * 8
    assert checks["peer-copy"]["summary"] == "Peer copy worked on GPU pairs 0-1, 0-2 and 1-2"
    assert "does not offer it" in checks["multicast"]["summary"]


@pytest.mark.fires("probe-memory-pools")
@pytest.mark.fires("probe-managed-memory")
@pytest.mark.fires("probe-nccl")
def test_a_vgpu_without_unified_memory_is_told_before_the_job(host):
    checks = probe(host.virtual(), nccl="2.25.1", PROFILE="vgpu")
    assert warnings(checks) == {"memory-pools", "managed-memory", "nccl"}
    pools = checks["memory-pools"]
    assert "GPU 0: cuMemPoolCreate returned CUDA_ERROR_NOT_SUPPORTED (801)" in pools["summary"]
    assert "pciPassthru0.cfg.enable_uvm" in advice(pools)
    assert "ncclCommInitAll returned ncclUnhandledCudaError (1)" in checks["nccl"]["summary"]


@pytest.mark.fires("probe-virtual-memory")
@pytest.mark.fires("probe-ipc")
@pytest.mark.fires("probe-host-registration")
@pytest.mark.parametrize(
    ("test", "call"),
    [
        ("virtual-memory", "cuMemSetAccess"),
        ("ipc", "cuIpcGetMemHandle"),
        ("ipc", "cuIpcOpenMemHandle"),
        ("host-registration", "cuMemHostRegister"),
    ],
)
def test_a_missing_feature_is_named_with_its_call(host, test, call):
    checks = probe(host, FAIL=f"{call}:801")
    assert warnings(checks) == {test}
    assert f"{call} returned CUDA_ERROR_NOT_SUPPORTED" in checks[test]["summary"]
    assert "libnccl.so.2" in checks["nccl"]["summary"]


@pytest.mark.fires("probe-peer-copy")
@pytest.mark.parametrize(
    ("fault", "said"),
    [("hang", "hung, and was stopped after 2 s"), ("corrupt", "words were wrong (zero)")],
)
def test_broken_peer_copies_are_a_result(host, fault, said):
    checks = probe(host.iommu("DMA"), "--timeout", 2, DEVICES=2, PEER=fault)
    assert warnings(checks) == {"peer-copy"}
    assert "GPU pair 0-1" in checks["peer-copy"]["summary"]
    assert said in checks["peer-copy"]["summary"]
    assert "iommu=pt" in checks["peer-copy"]["fixes"][0]
    assert "silently" in checks["peer-copy"]["fixes"][-1]


def test_a_guest_is_not_told_to_turn_isolation_off(host):
    checks = probe(host.iommu("DMA").virtual(), DEVICES=2, PEER="corrupt")
    assert not re.search("iommu=pt|ACS off", advice(checks["peer-copy"]))


def test_gpus_without_peer_access_are_healthy(host):
    check = probe(host, DEVICES=2, OFF="p2p")["peer-copy"]
    assert check["result"] == "ok"
    assert "through host memory" in check["summary"]


@pytest.mark.fires("probe-multicast")
def test_multicast_that_is_offered_and_cannot_bind(host):
    check = probe(host, DEVICES=2, ATTRIBUTES="132:1", FAIL="cuMulticastBindMem:1")["multicast"]
    assert "cuMulticastBindMem returned CUDA_ERROR_INVALID_VALUE" in check["summary"]


@pytest.mark.spares("probe-multicast")
def test_multicast_that_works(host):
    assert probe(host, DEVICES=2, ATTRIBUTES="132:1")["multicast"]["result"] == "ok"


def test_a_crash_in_the_driver_is_a_result(host):
    checks = probe(host, CRASH="cuMemAllocManaged")
    assert warnings(checks) == {"managed-memory"}
    assert "cuMemAllocManaged crashed (signal 11)" in checks["managed-memory"]["summary"]


@pytest.mark.fires("probe-driver")
def test_nothing_else_is_tried_if_the_driver_does_not_start(host):
    checks = probe(host, FAIL="cuInit:802")
    assert list(checks) == ["driver"]
    assert "cuInit returned CUDA_ERROR_SYSTEM_NOT_READY" in checks["driver"]["summary"]
    assert "fabric" in advice(checks["driver"]).lower()


def test_real_hip_with_no_device(tmp_path):
    host = Host(tmp_path, "amd").remove("sys/module/amdgpu", "dev/kfd")
    host.write({"lib/libcuda.so.1": "not a library, which hides any that is installed"})
    env = {"LD_LIBRARY_PATH": tmp_path / "lib", "ROCR_VISIBLE_DEVICES": "-1"}
    check = host.checks("--probe", env=env)["probe-driver"]
    assert "hipInit returned hipError" in check["summary"]
    assert "modprobe amdgpu" in advice(check)


@pytest.mark.slow
def test_the_real_driver_with_no_device(host):
    env = {"LD_LIBRARY_PATH": packages.driver().parent, "CUDA_VISIBLE_DEVICES": "-1"}
    check = host.checks("--probe", env=env)["probe-driver"]
    assert "cuInit returned CUDA_ERROR_" in check["summary"]


def test_the_probe_alone_says_what_it_is():
    done = subprocess.run([BUILD / "tracedump-probe"], capture_output=True, text=True, timeout=10)
    assert done.returncode == 2
    assert "tracedump doctor --probe" in done.stderr
