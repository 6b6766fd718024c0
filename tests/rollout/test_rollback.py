import json
from pathlib import Path

import pytest

from support.rollouts import (
    MOVABLE,
    POLICY,
    cluster,
    configuration,
    exposure,
    power_states,
    power_tasks,
    roll,
    roll_back,
    used_cluster,
)

NOTES = "Rack 4, {{ not a template }}\nCall Zoë first.\n"


def reasons(result):
    return {row["name"]: row["reason"] for row in result["skipped_writes"]}


@pytest.mark.parametrize(
    ("start", "steps"),
    [
        pytest.param(cluster(), "1-3", id="never used HA"),
        pytest.param(used_cluster(), "1-5", id="in the pilot", marks=pytest.mark.slow),
        pytest.param(used_cluster(), "1-8", id="finished"),
    ],
)
def test_it_restores_the_baseline_exactly(start_lab, tmp_path, start, steps):
    lab = start_lab({**start, "options": {"description": NOTES}}, stepped=True)
    baseline, options, powered = configuration(lab), lab.get("/cluster/options"), power_states(lab)
    roll(lab, tmp_path, steps=steps)
    written = len(lab.changes())

    result = roll_back(lab, tmp_path, balancer_on=True)
    assert (result["exact"], result["skipped_writes"]) == (True, [])
    assert configuration(lab) == baseline
    assert lab.get("/cluster/options") == options
    assert not any(list(exposure(lab, start))[written:-1])
    assert power_states(lab) == powered
    assert not roll_back(lab, tmp_path, balancer_on=True)["changed"]


@pytest.mark.slow
def test_it_leaves_the_balancer_off_unless_asked(start_lab, tmp_path):
    lab = start_lab(used_cluster(), stepped=True)
    crs = lab.cluster().crs
    roll(lab, tmp_path)
    roll_back(lab, tmp_path)
    assert lab.cluster().crs == crs.switched_off()
    assert not roll_back(lab, tmp_path)["changed"]
    assert roll_back(lab, tmp_path, balancer_on=True)["exact"]


def test_weeks_later_it_changes_no_power_state_and_lists_what_it_skips(start_lab, tmp_path):
    lab = start_lab(used_cluster(), stepped=True)
    roll(lab, tmp_path)
    for event in (
        "time-jump 2000000",
        "guest-stopped 106",  # in the baseline, as started
        "guest-stopped 103",
        "guest-started 130",
        "guest-created 150 pve2 name=new",
    ):
        lab.event(event)
    for vmid in (101, 102):
        lab.delete(f"/cluster/ha/resources/vm:{vmid}")
        lab.event(f"guest-removed {vmid}")
    lab.event("guest-created 102 pve3 name=reborn status=stopped")
    lab.post("/cluster/ha/resources", sid="vm:102", state="stopped")
    lab.post("/cluster/ha/resources", sid="vm:150", state="started")
    lab.put("/cluster/ha/resources/vm:107", comment="theirs now")
    lab.post(
        "/cluster/ha/rules", rule="late", type="node-affinity", resources="vm:130", nodes="pve2"
    )
    lab.rounds(6)
    powered, tasks = power_states(lab), power_tasks(lab)

    result = roll_back(lab, tmp_path)
    lab.rounds(6)
    assert (power_states(lab), power_tasks(lab)) == (powered, tasks)
    why = reasons(result)
    assert set(why) == {"vm:101", "vm:102", "vm:107", "vm:130"}
    assert "deleted" in why["vm:101"]
    assert "reused" in why["vm:102"]
    assert "edited" in why["vm:107"]
    assert "rule late" in why["vm:130"]
    kept = {"vm:102", "vm:107", "vm:130", "vm:150"}
    assert set(lab.cluster().resources) == kept | {
        row["sid"] for row in used_cluster()["resources"]
    }
    assert set(lab.cluster().rules) == {"near", "late"}


def test_a_guest_that_stays_in_ha_keeps_the_rule_that_confines_it(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path, steps="1-3")
    lab.put("/cluster/ha/resources/vm:111", max_restart=4)
    roll_back(lab, tmp_path)
    (rule,) = lab.cluster().rules.values()
    assert (rule.strict, rule.resources) == (True, {"vm:111"})


def test_a_power_change_that_the_policy_asked_for_is_not_undone(start_lab, tmp_path):
    lab = start_lab(used_cluster(), stepped=True)
    stop = {"guests": ["mail"], "ha_state": "stopped"}
    roll(lab, tmp_path, {**POLICY, "resources": [*POLICY["resources"], stop]}, steps="1-3")
    assert "stays stopped" in reasons(roll_back(lab, tmp_path))["vm:106"]
    lab.rounds(4)
    assert not lab.cluster().guests["vm:106"].running


@pytest.mark.slow
def test_the_first_state_is_enough_for_a_rollout_that_went_on_without_it(start_lab, tmp_path):
    lab = start_lab(used_cluster(), stepped=True)
    baseline = configuration(lab)
    first = roll(lab, tmp_path / "first", steps="1-2")["published"]["evenkeel_state"]
    roll(lab, tmp_path / "cancelled", steps="1-3", rollout_state=first)
    roll(lab, tmp_path / "later")
    written = len(lab.writes())
    assert "evenkeel_rollback=balancer" in roll_back(lab, tmp_path / "later", fails=True)["msg"]
    assert len(lab.writes()) == written
    roll_back(lab, tmp_path / "later", rollout_state=first, balancer_on=True)
    assert configuration(lab) == baseline


@pytest.mark.slow
def test_a_rollback_that_was_cut_off_finishes_and_the_rollout_can_start_again(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path)
    lab.event("fault refuse write=7")
    roll_back(lab, tmp_path, fails=True)
    assert roll_back(lab, tmp_path)["exact"]
    assert roll(lab, tmp_path)["rollout"]["finished"]
    assert set().union(*exposure(lab, cluster())) == MOVABLE
    assert roll_back(lab, tmp_path)["exact"]


def test_what_step_2_foresaw_and_somebody_else_wrote_is_not_ours(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path, steps="1-2")
    lab.post("/cluster/ha/resources", sid="vm:110", state="started", **{"auto-rebalance": 0})
    roll_back(lab, tmp_path)
    assert set(lab.cluster().resources) == {"vm:110"}


def test_check_mode_lists_the_writes_and_makes_none(start_lab, tmp_path):
    lab = start_lab(cluster(), stepped=True)
    roll(lab, tmp_path, steps="1-3")
    written = len(lab.writes())
    for to in ("baseline", "balancer"):
        result = roll_back(lab, tmp_path, to=to, check=True)
        assert result["changed"]
        assert result["writes"]
    assert len(lab.writes()) == written


def test_the_emergency_stop_needs_no_state_and_no_intact_notes(start_lab, tmp_path):
    lab = start_lab(used_cluster())
    lab.put("/cluster/options", description="<!-- evenkeel.pve: end -->\n")
    result = roll_back(lab, tmp_path, to=" Balancer ", rollout_state="not a state")
    assert "damaged" in " ".join(result["warnings"])
    crs = lab.get("/cluster/options")["crs"]
    assert {key: str(value) for key, value in crs.items()} == {
        "ha": "dynamic",
        "ha-auto-rebalance": "0",
        "ha-auto-rebalance-threshold": "99",
    }


def test_the_state_of_another_cluster_is_refused(start_lab, tmp_path):
    one, other = (start_lab(cluster(name=name)) for name in ("one", "other"))
    state = roll(one, tmp_path, steps="1-2")["published"]["evenkeel_state"]
    assert "'one'" in roll_back(other, tmp_path, rollout_state=state, fails=True)["msg"]


def test_a_state_of_format_1_opens(start_lab, tmp_path):
    saved = json.loads((Path(__file__).parent / "format-1.json").read_text())
    lab = start_lab(saved["cluster"], stepped=True)
    assert roll_back(lab, tmp_path, rollout_state=saved["state"], balancer_on=True)["exact"]
