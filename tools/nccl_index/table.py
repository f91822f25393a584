"""Reads and writes sites.txt. HEADER describes the format."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from nccl_index.sites import Site

PATH = Path(__file__).with_name("sites.txt")
HEADER = """\
# Where each release of NCCL (github.com/NVIDIA/nccl) makes its calls. Made by extract.py.
#
#   file PATH RELEASE...          a file under src/, and the releases in which its sites changed
#   in FUNCTION                   the enclosing function of the rows below
#    KIND CALL RELEASE LINES...   the lines in that release, then in each later one of the file's
#
# KIND is check (a macro reports the call), warn (a message) or call (unchecked where it is made).
# CALL is ? where the source does not settle it. LINES is a list such as 12,40+2, where +2 says
# that the site runs over two more lines. A dash, or the row's end, means that there is none.
"""
ABSENT = "-"


@dataclass
class Table:
    releases: list[str] = field(default_factory=list)
    # For each file, its sites from each release on. A release that changes nothing is left out.
    files: dict[str, dict[str, set[Site]]] = field(default_factory=dict)

    def add(self, release: str, files: dict[str, set[Site]]) -> None:
        self.releases.append(release)
        for path in files.keys() | self.files.keys():
            sites = files.get(path, set())
            if sites != next(reversed(self.files.get(path, {}).values()), set()):
                self.files.setdefault(path, {})[release] = sites


def format_lines(sites: list[Site]) -> str:
    spans = (f"{s.first}+{s.last - s.first}".removesuffix("+0") for s in sorted(sites))
    return ",".join(spans) or ABSENT


def dump(table: Table) -> str:
    out = [HEADER, "releases " + " ".join(table.releases)]
    for path, history in sorted(table.files.items()):
        releases = list(history)
        out += ["", f"file {path} " + " ".join(releases)]
        rows: dict[tuple[str, str, str], dict[int, list[Site]]] = defaultdict(dict)
        for column, sites in enumerate(history.values()):
            for site in sites:
                rows[site.function, site.kind, site.call].setdefault(column, []).append(site)
        previous = None
        for (function, kind, call), cells in sorted(rows.items()):
            if function != previous:
                out.append(f"in {function}")
                previous = function
            lines = (format_lines(cells.get(i, [])) for i in range(min(cells), max(cells) + 1))
            out.append(f" {kind} {call} {releases[min(cells)]} " + " ".join(lines))
    return "\n".join(out) + "\n"


def load(text: str) -> Table:
    table = Table()
    history: dict[str, set[Site]] = {}
    function = ""
    for row in text.splitlines():
        match row.split():
            case [] | ["#", *_]:
                pass
            case ["releases", *releases]:
                table.releases = releases
            case ["file", path, *releases]:
                history = table.files[path] = {release: set() for release in releases}
            case ["in", name]:
                function = name
            case [kind, call, release, *cells]:
                columns = list(history.values())[list(history).index(release) :]
                for sites, cell in zip(columns, cells, strict=False):
                    for span in cell.split(",") if cell != ABSENT else ():
                        first, _, more = span.partition("+")
                        last = int(first) + int(more or 0)
                        sites.add(Site(function, kind, call, int(first), last))
            case _:
                raise ValueError(f"{PATH.name}: cannot read the row {row!r}")
    return table
