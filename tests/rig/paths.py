"""Where the tree, the build and the downloads are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEDUMP_BUILD") or ROOT / "build").resolve()
CACHE = Path(os.environ.get("TRACEDUMP_CACHE") or Path.home() / ".cache/tracedump").resolve()

LIBTRACE = BUILD / "libtrace.so"
TRACEDUMP = BUILD / "tracedump"
SIM = BUILD / "sim"
JOBS = ROOT / "tests/jobs"
