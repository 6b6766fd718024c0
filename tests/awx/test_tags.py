"""Tags leave out tasks, so each step is called here as the only task of its run."""

import pytest

from support.clusters import GIB, snapshot, vm
from support.direct_lab import DirectLab
from support.rollouts import roll

FULL = snapshot([vm(99 + n, f"pve{n}", maxmem=48 * GIB, mem=46 * GIB) for n in (1, 2, 3)])
POLICY = {"resources": ["all"]}


@pytest.mark.parametrize("earlier", [(), (1,)])
def test_step_3_does_not_write_past_the_audit(tmp_path, earlier):
    options = {"env": {"EVENKEEL_MEMORY_DIR": str(tmp_path)}}
    with DirectLab(FULL) as lab:
        for step in earlier:
            roll(lab, tmp_path, POLICY, step=step, **options)
        result = roll(lab, tmp_path, POLICY, step=3, fails=True, **options)
        assert "failover-memory" in result["msg"]
        assert result["published"]["evenkeel_rollout"]["step"] == 2
        assert lab.writes() == []


@pytest.mark.parametrize(("earlier", "gates"), [((), ["1", "2"]), ((2,), ["1"]), ((1, 2), [])])
def test_step_3_takes_the_gates_that_this_run_has_not_passed(start_lab, tmp_path, earlier, gates):
    lab = start_lab(snapshot([vm(100, "pve1")]), round_seconds=0.01)
    options = {"env": {"EVENKEEL_MEMORY_DIR": str(tmp_path)}}
    for step in earlier:
        roll(lab, tmp_path, POLICY, step=step, **options)
    result = roll(lab, tmp_path, POLICY, step=3, **options)
    assert [line[5] for line in result["progress"] if line[:6] in ("Step 1", "Step 2")] == gates
    assert result["published"]["evenkeel_rollout"]["step"] == 4
    assert result["published"]["evenkeel_state"]["baseline"]
