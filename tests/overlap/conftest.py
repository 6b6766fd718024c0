from contextlib import ExitStack

import pytest

from support.interleaving import Stage
from support.overlap_workflows import cluster


@pytest.fixture
def open_stage(tmp_path_factory):
    """`open_stage(snapshot)`, of which the latest is the one that modules reach."""
    with ExitStack() as stack:
        yield lambda snapshot=None: stack.enter_context(
            Stage(snapshot or cluster(), tmp_path_factory.mktemp("stage"))
        )


@pytest.fixture
def stage(open_stage):
    return open_stage()
