"""`doctor --probe` finds nothing wrong with a GPU that works."""

import json

from on_gpu import OnGpu
from rig.decoder import tracedump

TRIES = ["driver", "memory-pools", "virtual-memory", "ipc", "managed-memory", "host-registration"]


class Doctor(OnGpu):
    def test_probe(self):
        report = tracedump("doctor", "--probe", "--json", timeout=150).stdout
        (self.job.folder / "doctor.json").write_text(report)
        results = {check["rule"]: check["result"] for check in json.loads(report)["checks"]}
        for name in TRIES:
            self.assertEqual(results[f"probe-{name}"], "ok", name)
        for rule in ("host-libcuda", "host-nvidia-module", "nvidia-device-nodes", "host-vgpu"):
            self.assertNotEqual(results.get(rule), "warning", rule)
