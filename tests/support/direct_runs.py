"""Whole runs against a DirectLab, on a clock that moves only when they wait."""

from contextlib import ExitStack

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import observe, waiting
from support.direct_lab import DirectLab
from support.maintenance import LabClock, Run


class DirectRun(Run):
    def shell(self, nodes, commands, stop=False):
        items = [[{"node": node, "host": node}, command] for node in nodes for command in commands]
        return [{"item": item, **self.lab.shell(item[0]["node"], item[1])} for item in items]


@pytest.fixture
def direct_lab(monkeypatch, tmp_path):
    """Clients talk to the lab that was started last, and each pause of a wait is one round."""
    clock = LabClock()
    for module in (waiting, observe):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(snapshot):
            clock.lab = stack.enter_context(DirectLab(snapshot))
            return clock.lab

        yield start


@pytest.fixture
def run_on():
    """Starts runs, each of which stands for one ansible-playbook."""
    with ExitStack() as stack:

        def start(lab):
            run = DirectRun(lab)
            stack.callback(run.end)
            return run

        yield start
