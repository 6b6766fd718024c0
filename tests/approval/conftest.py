from contextlib import ExitStack

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import waiting
from support.direct_lab import DirectLab
from support.maintenance import LabClock


@pytest.fixture
def direct_lab(monkeypatch, tmp_path):
    """Clients talk to the lab that was started last, and each pause of a wait is one round."""
    clock = LabClock()
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(snapshot):
            clock.lab = stack.enter_context(DirectLab(snapshot))
            return clock.lab

        yield start
