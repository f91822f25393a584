"""A real kube-apiserver and etcd on loopback. With no kubelet, pods are admitted but never run."""

import contextlib
import json
import secrets
import socket
import subprocess
import time

from rig import packages

START_TIMEOUT_S = 180
LOOPBACK = "127.0.0.1"


def wait_for(condition, what):
    deadline = time.monotonic() + START_TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


class Cluster:
    def __init__(self, folder, port, token):
        self.config = folder / "kubeconfig"
        self.env = {"KUBECONFIG": str(self.config), "HOME": str(folder), "PATH": "/usr/bin:/bin"}
        server = {
            "server": f"https://{LOOPBACK}:{port}",
            "certificate-authority": str(folder / "apiserver.crt"),
        }
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.write_text(json.dumps(config))
        self.config.chmod(0o600)

    def try_kubectl(self, *arguments, text=None):
        command = [packages.fetch("kubernetes") / "bin/kubectl", *arguments]
        return subprocess.run(
            command, input=text, env=self.env, capture_output=True, text=True, timeout=60
        )

    def kubectl(self, *arguments, text=None):
        done = self.try_kubectl(*arguments, text=text)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def admit(self, text, namespace="default"):
        """The manifest as the server would store it. A warning counts as a refusal."""
        flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "-o", "json"]
        return json.loads(self.kubectl("create", "-n", namespace, *flags, "-f", "-", text=text))

    def add_namespace(self, name, labels=None, annotations=None):
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        self.kubectl("create", "-f", "-", text=json.dumps(namespace))


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def _server(folder, name, **flags):
    command = [packages.fetch("kubernetes") / "bin" / name]
    command += [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
    with (
        open(folder / f"{name}.log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={}) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def running_cluster(folder):
    client_port, peer_port, api_port = _free_ports(3)
    clients, peers = f"http://{LOOPBACK}:{client_port}", f"http://{LOOPBACK}:{peer_port}"
    token, key = secrets.token_hex(), folder / "accounts.key"
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True, timeout=60)
    cluster = Cluster(folder, api_port, token)

    with (
        _server(
            folder,
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        ) as etcd,
        _server(
            folder,
            "kube-apiserver",
            etcd_servers=clients,
            bind_address=LOOPBACK,
            advertise_address=LOOPBACK,
            endpoint_reconciler_type="none",
            secure_port=api_port,
            cert_dir=folder,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer=f"https://{LOOPBACK}",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            # No controller runs to make the default service accounts.
            disable_admission_plugins="ServiceAccount",
            feature_gates="MutatingAdmissionPolicy=true,ImageVolume=true",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
        ) as api,
    ):

        def ready():
            assert etcd.poll() is None, (folder / "etcd.log").read_text()
            assert api.poll() is None, (folder / "kube-apiserver.log").read_text()
            return cluster.try_kubectl("get", "namespace", "default").returncode == 0

        wait_for(ready, "the API server")
        yield cluster
