"""A pytest plugin that prints which rules the collected tests fire and spare."""

import json


def pytest_collection_finish(session):
    found = {
        kind: sorted(
            {
                rule
                for item in session.items
                for mark in item.iter_markers(kind)
                for rule in mark.args
            }
        )
        for kind in ("fires", "spares")
    }
    print(f"\nrule marks: {json.dumps(found)}")
