"""Stock NCCL on hosts that are set up wrongly."""

import pytest
from rig.decoder import findings
from rig.hosts import BLOCKED, Host


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host")


def rules(result):
    return {finding["rule"] for finding in result["findings"]}


@pytest.mark.fires("shm-too-small")
def test_a_small_dev_shm(job, host):
    options = host.job_options({"OFF": "p2p", "SHM_MIB": 1}, env={"NCCL_CUMEM_HOST_ENABLE": 0})
    run = job.nccl("2.25.1", "init allreduce sync", ranks=2, **options)
    assert "No space left on device" in run.output
    cause = run.cause()
    assert cause["rule"] == "shm-too-small"
    assert "size of /dev/shm = 1 MiB" in cause["evidence"]


@pytest.mark.fires("socket-interface")
def test_an_interface_that_is_not_there(job, host):
    run = job.nccl("2.25.1", "init", **host.job_options(env={"NCCL_SOCKET_IFNAME": "absent0"}))
    cause = run.cause()
    assert (cause["rule"], cause["call"]["function"]) == ("socket-interface", "ncclGetUniqueId")
    assert "interfaces: eth0 lo roce0 roce1" in cause["evidence"]


@pytest.mark.fires("nvidia-device-nodes")
def test_a_container_that_lost_its_gpus(job, host):
    options = host.chmod("dev/nvidiactl", BLOCKED).job_options({"FAIL": "cuInit:100"})
    assert job.nccl("2.25.1", "init", **options).cause()["rule"] == "nvidia-device-nodes"


def stuck_in_init(job, host, nodes):
    """Two ranks of three wait for the third."""
    labels = {rank: {"LIBTRACE_NODE": node} for rank, node in enumerate(nodes)}
    options = host.job_options(env={"LIBTRACE_STALL": 1}, rank_env=labels)
    run = job.nccl("2.25.1", "init,size=3", ranks=2, wait=False, timeout=15, **options)
    run.wait_for(lambda: all("stall" in output for output in run.outputs))
    run.wait_for(lambda: "host-firewall" in rules(run.verdict()))
    return run.kill().verdict()


@pytest.mark.fires("loopback-across-nodes")
@pytest.mark.fires("host-firewall")
def test_loopback_keeps_two_nodes_apart(job, host):
    result = stuck_in_init(job, host.connecting("192.0.2.9", 29500), ["gpu-a", "gpu-b"])
    assert result["status"] == "hung"
    assert "loopback-across-nodes" in {cause["rule"] for cause in findings(result, "cause")}
    (firewall,) = findings(result, "degraded")
    assert firewall["evidence"] == ["no answer yet from 192.0.2.9:29500"]


@pytest.mark.spares("loopback-across-nodes")
def test_loopback_is_harmless_on_one_node(job, host):
    result = stuck_in_init(job, host.connecting("192.0.2.9", 29500), ["gpu-a", "gpu-a"])
    assert "loopback-across-nodes" not in rules(result)


def test_a_job_on_one_gpu_is_not_told_about_the_network(job, host):
    host.interface("roce0").iommu("DMA").write({"proc/sys/kernel/numa_balancing": 1})
    result = job.nccl("2.25.1", "init allreduce sync", **host.job_options()).succeeded().verdict()
    assert findings(result, "degraded") == []
