"""Writes the API tables into a folder. Needs only the standard library.

Usage: python -m api.generate FOLDER
"""

import sys
from pathlib import Path

from api import catalogue, emit_names, emit_shim


def main() -> None:
    folder = Path(sys.argv[1])
    all_facts = {source: catalogue.read(source) for source in catalogue.SOURCES}
    functions = catalogue.functions(all_facts)
    variants = [variant for facts in all_facts.values() for variant in facts.variants]
    outputs = {
        "api_tables.c": emit_shim.tables(functions, variants, emit_names.codes(all_facts)),
        "api_exports.inc": emit_shim.export_list(functions),
        "api_versions.txt": emit_shim.version_list(functions),
        "names_table.c": emit_names.tables(all_facts, functions),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in outputs.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
