"""Every signature, called through the shim: both the library and the trace get what was passed."""

import pytest
from api import catalogue
from rig import sentinels


@pytest.mark.parametrize("source", catalogue.SOURCES, ids=lambda source: source.name)
def test_every_argument_arrives_and_is_recorded(job, tmp_path, source):
    cases = sentinels.cases(source)
    run = job.run([sentinels.build(source, cases, tmp_path)], gpu="none").succeeded()
    assert not sentinels.mistakes(cases, run.calls())
