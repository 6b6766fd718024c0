import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import waiting
from support.maintenance import LabClock, Run, small_cluster


@pytest.fixture
def stepped_lab(start_lab, monkeypatch):
    """A lab that plays `stride` rounds for each pause of a wait, so real time plays no part."""
    clock = LabClock()
    monkeypatch.setattr(waiting, "time", clock)

    def start(*guests, stride=1, **keys):
        clock.stride = stride
        clock.lab = start_lab(small_cluster(guests, **keys))
        return clock.lab

    return start


@pytest.fixture
def new_run():
    runs = []

    def start(lab, **options):
        runs.append(Run(lab, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.end()
