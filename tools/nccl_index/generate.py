"""Prints sites.txt as the C tables that decoder/model/nccl_index_table.h declares."""

from collections.abc import Iterator

from nccl_index import table
from nccl_index.sites import UNKNOWN, Site


def lifetimes(index: table.Table, path: str) -> Iterator[tuple[Site, int, int]]:
    """Each site, with the first and last release of an unbroken run that has it."""
    since: dict[Site, int] = {}
    for release, sites in index.files[path].items():
        now = index.releases.index(release)
        for site in since.keys() - sites:
            yield site, since.pop(site), now - 1
        since.update({site: now for site in sites - since.keys()})
    for site, start in since.items():
        yield site, start, len(index.releases) - 1


def generate(index: table.Table) -> Iterator[str]:
    names = {UNKNOWN: 0}
    files = []
    count = 0
    yield '#include "decoder/model/nccl_index_table.h"'
    yield "const struct nccl_index_row nccl_index_rows[] = {"
    for path in index.files:
        rows = sorted(lifetimes(index, path), key=lambda row: (row[0].first, row))
        for site, oldest, newest in rows:
            function = names.setdefault(site.function, len(names))
            call = names.setdefault(site.call, len(names))
            kind = f"NCCL_SITE_{site.kind.upper()}"
            yield f"{{{site.first},{site.last},{function},{call},{kind},{oldest},{newest}}},"
        files.append(f'{{"{path}",{count},{len(rows)}}}')
        count += len(rows)
    yield "};"
    quoted = ["NULL" if name == UNKNOWN else f'"{name}"' for name in names]
    releases = [f'{{"{name}",{name.replace(".", ",")}}}' for name in index.releases]
    yield f"const char *const nccl_index_names[] = {{{','.join(quoted)}}};"
    yield f"const struct nccl_index_file nccl_index_files[] = {{{','.join(files)}}};"
    yield f"const size_t nccl_index_file_count = {len(files)};"
    yield f"const struct nccl_index_release nccl_index_releases[] = {{{','.join(releases)}}};"
    yield f"const size_t nccl_index_release_count = {len(releases)};"


if __name__ == "__main__":
    print("\n".join(generate(table.load(table.PATH.read_text()))))
