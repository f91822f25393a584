"""Rewrites sites.txt from the release tags in a clone of NCCL's repository.

PYTHONPATH=tools python3 -m nccl_index.extract PATH/TO/nccl
"""

import argparse
import functools
import re
import subprocess
from pathlib import Path

from nccl_index import table
from nccl_index.sites import Site, find_sites, reporting_macros
from nccl_index.source import Source, parse

OLDEST = (2, 7, 0)
RELEASE_TAG = re.compile(r"v(\d+)\.(\d+)\.(\d+)-\d+")
HOST_SOURCE = re.compile(r".*\.(cc|cpp|cu|h|hpp)")
# Device code, other projects' code and other systems' code print nothing into a Linux job's log.
LEFT_OUT = re.compile(r"(^|/)(device/.*\.h$|(nccl_device|nvtx3|doca-gpunetio)/)|windows")


def git(repository: Path, *arguments: str) -> str:
    command = ["git", "-C", str(repository), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)}: {result.stderr.strip()}")
    return result.stdout


def release_tags(repository: Path) -> dict[str, str]:
    """Each release's tag, oldest first. Of two packagings of a release, the later counts."""
    tags = {}
    for tag in git(repository, "tag", "--sort=version:refname").split():
        match = RELEASE_TAG.fullmatch(tag)
        if match and tuple(map(int, match.groups())) >= OLDEST:
            tags[".".join(match.groups())] = tag
    return tags


@functools.lru_cache(maxsize=1024)  # most files do not change from one release to the next
def read_source(repository: Path, blob: str) -> Source:
    return parse(git(repository, "cat-file", "blob", blob))


@functools.lru_cache(maxsize=1024)
def file_sites(repository: Path, blob: str, checks: frozenset[str]) -> set[Site]:
    functions = read_source(repository, blob).functions
    return {site for function in functions for site in find_sites(function, checks)}


def release_sites(repository: Path, tag: str) -> dict[str, set[Site]]:
    blobs = {}
    macros = {}
    for entry in git(repository, "ls-tree", "-r", f"{tag}:src").splitlines():
        _, _, blob, path = entry.split(maxsplit=3)
        if HOST_SOURCE.fullmatch(path) and not LEFT_OUT.search(path):
            blobs[path] = blob
            macros.update(read_source(repository, blob).macros)
    checks = reporting_macros(macros)
    return {path: file_sites(repository, blob, checks) for path, blob in blobs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of NCCL, with its tags")
    parser.add_argument("--output", type=Path, default=table.PATH)
    options = parser.parse_args()
    index = table.Table()
    for release, tag in release_tags(options.repository).items():
        index.add(release, release_sites(options.repository, tag))
    if not index.releases:
        raise SystemExit(f"{options.repository} has no release tags; run `git fetch --tags` there")
    options.output.write_text(table.dump(index))


if __name__ == "__main__":
    main()
