import json

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import RefusedError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.load import cluster_imbalance
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.writer import Writer
from support.clusters import ct, snapshot, vm
from support.modules import run_module
from support.rollouts import (
    MOVABLE,
    NEVER_MOVED,
    PILOT,
    POLICY,
    cluster,
    configuration,
    exposure,
    moved_by_balancer,
    power_states,
    power_tasks,
    roll,
    used_cluster,
)


def free(lab):
    return {sid for sid, resource in lab.cluster().resources.items() if not resource.pinned}


def state_file(directory):
    return next(directory.glob("*/state.json"))


@pytest.mark.parametrize(
    "start",
    [pytest.param(cluster(), marks=pytest.mark.slow), used_cluster()],
    ids=["never used HA", "balancer on"],
)
def test_the_balancer_can_never_move_a_guest_outside_the_scope(start_lab, tmp_path, start):
    lab = start_lab(start, stepped=True)
    powered, uneven = power_states(lab), cluster_imbalance(lab.cluster(), "dynamic")

    roll(lab, tmp_path, steps="1-4")
    assert not any(exposure(lab, start))
    assert lab.cluster().crs.mode == "static"

    roll(lab, tmp_path, steps="5-6")
    assert set().union(*exposure(lab, start)) == PILOT
    assert moved_by_balancer(lab)
    assert moved_by_balancer(lab) <= PILOT

    assert roll(lab, tmp_path)["rollout"]["finished"]
    assert set().union(*exposure(lab, start)) == MOVABLE
    assert not moved_by_balancer(lab) & NEVER_MOVED
    assert lab.cluster().crs.balancing
    assert cluster_imbalance(lab.cluster()) < uneven
    assert power_states(lab) == powered
    assert power_tasks(lab) == []
    assert {write["status"] for write in lab.writes()} == {200}


def test_a_second_run_writes_nothing_with_or_without_the_state(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path / "first")
    written = len(lab.writes())
    for directory in ("first", "empty"):
        result = roll(lab, tmp_path / directory, balancer_on=directory == "empty")
        assert not result["changed"]
        assert result["rollout"]["finished"]
    assert len(lab.writes()) == written


def test_a_users_task_without_a_step_writes_what_the_roles_eight_do(start_lab, tmp_path):
    by_role, by_task = (start_lab(used_cluster(), stepped=True) for _lab in range(2))
    roll(by_role, tmp_path / "role")
    options = {"policy": POLICY, "wait": True, "tune": False, "output_dir": tmp_path / "task"}
    assert run_module("rollout_step", by_task, **options)["rollout"]["finished"]
    assert configuration(by_task) == configuration(by_role)
    assert set().union(*exposure(by_task, used_cluster())) == MOVABLE


def test_check_mode_prints_the_whole_plan_and_writes_nothing(start_lab, tmp_path):
    lab = start_lab(used_cluster())
    result = roll(lab, tmp_path, check=True, tune=True)
    said = "\n".join(result["progress"])
    assert result["changed"]
    for part in ("Would create resource vm:101", "Would create rule app", "balancer would move"):
        assert part in said
    assert "Step 8" in said
    assert lab.writes() == []
    assert list(tmp_path.glob("*/state*")) == []


def test_the_plan_for_a_cluster_that_never_used_ha_foretells_its_drills(start_lab, tmp_path):
    result = roll(start_lab(cluster()), tmp_path, check=True)
    said = "\n".join(result["progress"])
    assert "A window could open now." in said
    # Each resource and rule that it creates, and crs.
    assert f"A rollback would take {said.count('Would create') + 1} writes and skip 0." in said


@pytest.mark.slow
def test_a_run_cut_off_after_any_step_resumes(start_lab, tmp_path):
    whole, pieces = (start_lab(used_cluster(), stepped=True) for _lab in range(2))
    roll(whole, tmp_path / "whole")
    state = None
    for last in range(1, 9):
        # As in AWX: a new directory for each job, and the state as a survey's text.
        result = roll(pieces, tmp_path / str(last), steps=f"1-{last}", rollout_state=state)
        state = json.dumps(result["published"]["evenkeel_state"])
        assert result["rollout"]["done"]
        assert result["rollout"]["finished"] == (last == 8)
    assert configuration(pieces) == configuration(whole)


@pytest.mark.slow
def test_a_run_cut_off_at_any_write_resumes_within_its_scope(start_lab, tmp_path, monkeypatch):
    policy = {**POLICY, "rollout": {**POLICY["rollout"], "observe": "10s"}}
    whole = start_lab(used_cluster(), stepped=True)
    roll(whole, tmp_path / "whole", policy)
    lab = start_lab(used_cluster(), stepped=True)
    lab.event("fault refuse write=1")
    roll(lab, tmp_path / "cut", policy, fails=True)
    perform = Writer.perform

    def refusing_the_second_change(writer):
        # The lab's own count would take the lock and the claim for changes.
        if writer._session.writes and not getattr(writer._write, "is_only_a_claim", False):
            raise RefusedError("Cut off.")
        perform(writer)

    monkeypatch.setattr(Writer, "perform", refusing_the_second_change)
    runs = 1
    while roll(lab, tmp_path / "cut", policy, fails=None).get("failed"):
        runs += 1
        assert runs < 4 * len(whole.changes())
    assert "finished-rollout" in lab.cluster().notes.entries
    assert runs > 10
    assert configuration(lab) == configuration(whole)
    assert set().union(*exposure(lab, used_cluster())) == MOVABLE


@pytest.mark.slow
def test_a_rollout_that_lost_its_state_goes_on_without_a_new_baseline(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path / "lost", steps="1-4")
    result = roll(lab, tmp_path / "new")
    assert result["rollout"]["finished"]
    assert "full rollback needs the first" in " ".join(result["warnings"])
    assert json.loads(state_file(tmp_path / "new").read_text())["baseline"] is None


@pytest.mark.slow
def test_a_pin_that_was_there_before_is_not_released(start_lab, tmp_path):
    start = cluster(resources=[{"sid": "vm:101", "state": "started", "auto-rebalance": 0}])
    lab = start_lab(start, stepped=True)
    policy = {**POLICY, "resources": [*POLICY["resources"], {"guests": 101, "auto_rebalance": 1}]}
    roll(lab, tmp_path, policy)
    assert free(lab) == MOVABLE - {"vm:101"}


def test_an_immobile_guest_is_enrolled_under_a_strict_rule_that_is_printed(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    said = "\n".join(roll(lab, tmp_path, steps="1-3")["progress"])
    for sid in ("vm:111", "vm:112"):
        (rule,) = (one for one in lab.cluster().rules.values() if sid in one.resources)
        assert (rule.strict, list(rule.nodes)) == (True, ["pve1"])
        assert f"name: {rule.name}" in said


@pytest.mark.parametrize(
    ("guests", "crs", "tune", "why"),
    [
        ([ct(100, "pve1")], {"auto_rebalance": True}, False, "no HA guest can be moved"),
        ([vm(100, "pve1")], {"auto_rebalance": False}, False, "sets auto_rebalance to false"),
        ([vm(99 + n, f"pve{n}") for n in (1, 2, 3)], {}, True, "tuning advises against it"),
    ],
)
@pytest.mark.slow
def test_it_can_end_well_with_the_balancer_off(start_lab, tmp_path, guests, crs, tune, why):
    start = snapshot(guests)
    lab = start_lab(start, stepped=True)
    result = roll(lab, tmp_path, {"crs": crs, "resources": [{"guests": "all"}]}, tune=tune)
    assert result["rollout"]["finished"]
    assert why in result["progress"][-1]
    assert not any(exposure(lab, start))
    assert not lab.cluster().crs.auto_rebalance
