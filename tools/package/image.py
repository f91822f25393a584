"""Packs staged folders into one multi-architecture OCI image archive, without a daemon.

usage: image.py OUTPUT VERSION ARCHITECTURE=FOLDER...

The same folders always give the same bytes.
"""

import gzip
import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path
from typing import Any

MEDIA_TYPE = "application/vnd.oci.image."
OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Numeric, so that the kubelet can verify runAsNonRoot.
USER = "65532:65532"

Json = dict[str, Any]
Files = dict[str, bytes]


def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def layer_of(folder: Path) -> bytes:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for entry in sorted(folder.iterdir()):
            archive.add(entry, entry.name, filter=as_root)
    return layer.getvalue()


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def add_blob(files: Files, kind: str, content: bytes) -> Json:
    """Stores the blob and returns its descriptor."""
    digest = digest_of(content)
    files["blobs/" + digest.replace(":", "/")] = content
    return {"mediaType": MEDIA_TYPE + kind, "digest": digest, "size": len(content)}


def document(kind: str, **fields: Any) -> bytes:
    return json.dumps({"schemaVersion": 2, "mediaType": MEDIA_TYPE + kind, **fields}).encode()


def add_image(files: Files, architecture: str, folder: Path, version: str) -> Json:
    layer = layer_of(folder)
    platform = {"architecture": OCI_ARCHITECTURES[architecture], "os": "linux"}
    config = {
        **platform,
        "config": {
            "User": USER,
            "Env": ["PATH=/usr/bin"],
            "Entrypoint": ["/usr/bin/tracedump"],
            "Labels": {
                "org.opencontainers.image.title": "tracedump",
                "org.opencontainers.image.version": version,
            },
        },
        "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]},
    }
    manifest = document(
        "manifest.v1+json",
        config=add_blob(files, "config.v1+json", json.dumps(config).encode()),
        layers=[add_blob(files, "layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    )
    return {**add_blob(files, "manifest.v1+json", manifest), "platform": platform}


def main(output: str, version: str, *staged: str) -> None:
    files: Files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
    images = []
    for argument in staged:
        architecture, folder = argument.split("=", 1)
        images.append(add_image(files, architecture, Path(folder), version))
    index = add_blob(files, "index.v1+json", document("index.v1+json", manifests=images))
    index["annotations"] = {"org.opencontainers.image.ref.name": version}
    files["index.json"] = document("index.v1+json", manifests=[index])

    with tarfile.open(output, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(*sys.argv[1:])
