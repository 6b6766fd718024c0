"""A rollout shares its cluster with other runs, and its output directory with other clusters."""

import json

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import Pause, Rollout
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module import run_id as runs
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.pause import (
    pause_balancer,
)
from support.clusters import ct, enrolled, snapshot, vm
from support.modules import open_session, run_module
from support.rollouts import configuration, exposure, power_states, roll, roll_back

GUESTS = [vm(100, "pve1", tags="pilot"), vm(101, "pve2"), vm(102, "pve3")]
ON = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 99}
POLICY = {
    "crs": {"auto_rebalance": True, "threshold": 99},
    "resources": [{"guests": "all"}],
    "rollout": {"pilot": "tag:pilot", "observe": "10s"},
}
QUIET = {"quiet_hours": ["Mon-Sun 00:00-24:00"]}


def guard(lab, directory, policy):
    return run_module("balancer_guard", lab, policy=policy, output_dir=directory)


def test_apply_and_recover_keep_the_pilots_scope(start_lab, tmp_path):
    start = snapshot([*GUESTS, vm(103, "pve3")], resources=[{"sid": "vm:103", "state": "ignored"}])
    lab = start_lab(start, stepped=True)
    ignoring = {**POLICY, "resources": [{"guests": "100-102"}]}
    roll(lab, tmp_path, ignoring, steps="1-5")
    lab.event("guest-created 150 pve2", "guest-created 151 pve2 tags=pilot")
    written = len(lab.writes())
    policy = {**POLICY, "resources": [{"guests": "all", "ha_state": "started"}]}
    run_module("policy_apply", lab, policy=policy, balancer_on=True)
    assert not run_module("maintenance_recover", lab)["changed"]
    assert list(exposure(lab, start))[-1] == {"vm:100", "vm:151"}
    assert not {"vm:101", "vm:150"} & set().union(*list(exposure(lab, start))[written:])

    assert roll(lab, tmp_path, policy)["rollout"]["finished"]
    assert not any(resource.pinned for resource in lab.cluster().resources.values())


@pytest.mark.slow
def test_a_pause_is_not_taken_for_the_baseline(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS, resources=enrolled(GUESTS), crs=ON), stepped=True)
    guard(lab, tmp_path, QUIET)
    assert "guard is at work" in roll(lab, tmp_path, POLICY, fails=True)["msg"]
    guard(lab, tmp_path, {})
    roll(lab, tmp_path, POLICY, steps="1-3")
    assert roll_back(lab, tmp_path, balancer_on=True)["exact"]


@pytest.mark.slow
def test_a_rollout_that_ends_switched_off_is_not_switched_on_by_a_pause(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-6")
    guard(lab, tmp_path, QUIET)
    assert roll(lab, tmp_path, {**POLICY, "crs": {"auto_rebalance": False}})["rollout"]["finished"]
    guard(lab, tmp_path, {})
    assert not lab.cluster().crs.auto_rebalance


@pytest.mark.slow
def test_step_8_honours_a_stop_and_ends_the_pause_of_drills_that_were_cut_off(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-7")
    live = {"only": range(1, 8), "drills": {"live": "window"}}
    assert roll(lab, tmp_path, POLICY, **live)["live_drills_due"]
    roll_back(lab, tmp_path, to="balancer")
    assert not roll(lab, tmp_path, POLICY, **live)["live_drills_due"]
    roll(lab, tmp_path, POLICY, steps="1-7", balancer_on=True)

    pause_balancer(open_session(lab), "drill", runs.this_run() + "0")  # started at another time
    assert roll(lab, tmp_path, POLICY)["rollout"]["finished"]
    assert lab.cluster().crs.balancing
    assert lab.cluster().notes.get(Pause) is None


def test_a_rollback_waits_for_a_window_to_close(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-3")
    run_module("maintenance_window", lab, state="open", resource_mode="freeze")
    written = len(lab.writes())
    assert "evenkeel_rollback=balancer" in roll_back(lab, tmp_path, fails=True)["msg"]
    assert len(lab.writes()) == written


def test_a_rollback_leaves_to_ha_the_guests_of_a_node_that_has_just_died(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-4")
    # After the plan was made, and while the list still calls its guest running.
    lab.event("when DELETE /cluster/ha/resources then node-down pve3", "manager-stops")
    skipped = roll_back(lab, tmp_path)["skipped_writes"]
    assert [row["name"] for row in skipped] == ["vm:102"]
    assert list(lab.cluster().resources) == ["vm:102"]


def test_a_rollback_leaves_to_ha_a_guest_whose_node_is_down(start_lab, tmp_path):
    local = vm(103, "pve3", config={"scsi0": "local-lvm:vm-103-disk-0"})
    lab = start_lab(snapshot([*GUESTS, local]), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-4")
    lab.event("node-down pve3")
    lab.rounds(25)
    skipped = {row["name"]: row["reason"] for row in roll_back(lab, tmp_path)["skipped_writes"]}
    assert "its node is down" in skipped["vm:103"]
    lab.event("node-up pve3")
    lab.rounds(30)
    assert set(power_states(lab).values()) == {"running"}
    assert roll_back(lab, tmp_path)["exact"]


def test_a_container_does_not_leave_ha_halfway_through_a_move(start_lab, tmp_path):
    lab = start_lab(snapshot([ct(100, "pve1")]), stepped=True)
    roll(lab, tmp_path, {"resources": [{"guests": "all"}]}, steps="1-3")
    lab.event("migrate-hangs 100")
    lab.post("/cluster/ha/resources/ct:100/relocate", node="pve2")
    lab.rounds(3)
    assert "in state relocate" in roll_back(lab, tmp_path, timeout=1, fails=True)["msg"]
    assert "ct:100" in lab.cluster().resources


def test_two_clusters_of_one_name_each_go_back_to_their_own(start_lab, tmp_path):
    # What the first rollout writes for vm:100 is the second cluster's own.
    own = [{"sid": "vm:100", "state": "started", "auto-rebalance": 0}]
    labs = [start_lab(snapshot(GUESTS, resources=rows), stepped=True) for rows in ([], own)]
    baselines = [configuration(lab) for lab in labs]
    for lab in labs:
        roll(lab, tmp_path, POLICY, steps="1-4")
    assert [roll_back(lab, tmp_path)["exact"] for lab in labs] == [True, True]
    assert [configuration(lab) for lab in labs] == baselines


@pytest.mark.slow
def test_a_rollout_after_a_rollback_has_a_baseline_of_its_own(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS), stepped=True)
    roll(lab, tmp_path, POLICY, steps="1-3")
    roll_back(lab, tmp_path)
    lab.post("/cluster/ha/resources", sid="vm:101", state="started")
    roll(lab, tmp_path, POLICY, steps="1-3")
    assert roll_back(lab, tmp_path)["exact"]
    assert set(lab.cluster().resources) == {"vm:101"}
    assert len(list(tmp_path.glob("*/state*.json"))) == 2


@pytest.mark.slow
def test_a_rollout_under_way_goes_on_beside_the_state_of_another(start_lab, tmp_path):
    one, other = (start_lab(snapshot(GUESTS), stepped=True) for _lab in range(2))
    roll(one, tmp_path / "lost", POLICY, steps="1-3")
    state = roll(other, tmp_path / "shared", POLICY, steps="1-3")["published"]["evenkeel_state"]
    foreign = {"rollout_state": json.dumps(state), "fails": True}
    assert "CA differs" in roll(one, tmp_path / "new", POLICY, **foreign)["msg"]
    refused = roll(one, tmp_path / "new", POLICY, env={"EVENKEEL_SAME_CLUSTER": "1"}, **foreign)
    assert one.cluster().notes.get(Rollout).id in refused["msg"]
    result = roll(one, tmp_path / "shared", POLICY, steps="1-4")
    assert "full rollback needs the first" in " ".join(result["warnings"])
    assert roll_back(other, tmp_path / "shared")["exact"]
