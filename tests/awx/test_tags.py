"""Tags leave out tasks, and step 3 must then take the gates that were left out."""

import pytest

from support.clusters import GIB, snapshot, vm
from support.direct_lab import DirectLab
from support.rollouts import roll

FULL = snapshot([vm(99 + n, f"pve{n}", maxmem=48 * GIB, mem=46 * GIB) for n in (1, 2, 3)])
POLICY = {"resources": ["all"]}


@pytest.mark.parametrize("earlier", [(), (1,)])
def test_step_3_does_not_write_past_the_audit(tmp_path, earlier):
    with DirectLab(FULL) as lab:
        result = roll(lab, tmp_path, POLICY, only=[*earlier, 3], fails=True)
        assert "failover-memory" in result["msg"]
        assert result["published"]["evenkeel_rollout"]["step"] == 2
        assert lab.writes() == []


@pytest.mark.parametrize(("earlier", "gates"), [((), ["1", "2"]), ((2,), ["1"]), ((1, 2), [])])
def test_step_3_takes_the_gates_that_this_run_has_not_passed(start_lab, tmp_path, earlier, gates):
    lab = start_lab(snapshot([vm(100, "pve1")]), stepped=True)
    result = roll(lab, tmp_path, POLICY, only=[*earlier, 3])
    assert [line[5] for line in result["progress"] if line[:6] in ("Step 1", "Step 2")] == gates
    assert result["published"]["evenkeel_rollout"]["step"] == 4
    assert result["published"]["evenkeel_state"]["baseline"]
