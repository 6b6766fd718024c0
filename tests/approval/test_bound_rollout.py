"""A rollout under an approved plan, one job at a time."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.safeguards.pilot import (
    Pilot,
    PilotPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import RefusedError
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._workflows.rollout.writer import (
    RolloutWriter,
)
from support.approval import bound, edit_guest, happen, refusal
from support.awx_variables import handed_over
from support.modules import open_session, run_module
from support.rollouts import MOVABLE, PILOT, POLICY, cluster, run_rollout, used_cluster

UNDECIDED = {**POLICY, "crs": {"auto_rebalance": True}, "rollout": {"observe": "1m"}}
QUICK = {**POLICY, "rollout": {**POLICY["rollout"], "observe": "1m"}}


def roll(lab, steps="", policy=QUICK, fails=False, **options):
    options = {"tune": False, "timeout": 600, **options}
    return run_rollout(lab, policy=policy, steps=steps, fails=fails, **options)


def saved(result):
    return json.loads(Path(result["plan_file"]).read_text())


def free(lab):
    return {sid for sid, resource in lab.cluster().resources.items() if not resource.pinned}


def finish(lab, **options):
    for _job in range(5):
        if roll(lab, **options)["rollout"]["finished"]:
            return
        lab.rounds(30)
    pytest.fail("The rollout does not finish.")


@pytest.mark.parametrize("start", [cluster, used_cluster])
def test_the_plan_of_step_2_carries_a_rollout_to_its_end(direct_lab, start):
    lab = direct_lab(start())
    first = roll(lab, "1-2")
    plan, told = saved(first), "\n".join(first["progress"])
    assert lab.writes() == []
    assert (plan["kind"], plan["last_step"], set(plan["pilot"])) == ("rollout", 8, PILOT)
    assert {write["step"] for write in plan["writes"]} >= {3, 4, 5, 7}
    assert "The pilot:\n    vm:101 (p101), vm:102 (p102), vm:103 (p103)" in told
    checked = roll(lab, check=True, output_dir="checked")
    assert saved(checked)["writes"] == plan["writes"]
    assert json.loads(Path(checked["report_json"]).read_text()).keys() >= {"assessment", "plan"}

    happen(lab, "guest-created 300 pve2", "guest-stopped 107")
    inherited = {"approval": {"plan": first["published"]["evenkeel_plan"], "require_plan": True}}
    assert "evenkeel_plan" not in roll(lab, "1-2", **inherited)["published"]
    roll(lab, "3-4", **inherited)
    happen(lab, "guest-stopped 106", "guest-created 301 pve2 tags=ha")
    finish(lab, **inherited)
    assert free(lab) == MOVABLE
    assert lab.cluster().crs.balancing
    assert "vm:301" not in lab.cluster().resources

    done = lab.writes()
    happen(lab, "time-jump 2000000")
    assert roll(lab, **inherited)["rollout"]["finished"]
    assert lab.writes() == done

    run_module("rollout_rollback", lab)
    assert "carried out already" in refusal(lab, lambda: roll(lab, fails=True, **inherited))


def test_the_pilot_and_the_tuned_settings_come_from_the_plan(direct_lab):
    lab = direct_lab(cluster())
    checked = roll(lab, policy=UNDECIDED, check=True, tune=True)
    plan = saved(checked)
    happen(lab, "load all 0.02 0.1", "load 107 1 1", "time-jump 604800")
    for sid in plan["pilot"]:
        happen(lab, f"guest-stopped {sid}")
    unbound = saved(roll(lab, policy=UNDECIDED, check=True, tune=True))
    assert unbound["pilot"] != plan["pilot"]
    assert unbound["tuning"] != plan["tuning"]

    roll(lab, "1-5", UNDECIDED, tune=True, **bound(checked))
    assert free(lab) == set(plan["pilot"])
    (for_pilot,) = (w for w in plan["writes"] if (w["name"], w["step"]) == ("crs", 5))
    assert lab.cluster().crs.stored == for_pilot["after"]
    finish(lab, policy=UNDECIDED, tune=True, **bound(checked))
    *_earlier, last = (write for write in plan["writes"] if write["name"] == "crs")
    assert lab.cluster().crs.stored == last["after"]


STALE = {
    "a guest was tagged": (
        lambda lab: edit_guest(lab, "vm:140", tags=("ha",)),
        "resource vm:140 (outsider): create",
    ),
    "a guest was tagged for the pilot": (
        lambda lab: edit_guest(lab, "vm:106", tags=("ha", "pilot")),
        "Not in the plan: vm:106 (mail) in the pilot.",
    ),
    "a guest can now move": (
        lambda lab: edit_guest(lab, "vm:112", config={}),
        "vm:112 (local)",
    ),
    "a later step has another value": (
        lambda _lab: {"policy": {**QUICK, "crs": {**QUICK["crs"], "threshold": 3}}},
        "ha-auto-rebalance-threshold unset -> 3",
    ),
    "a drill was added": (lambda _lab: {"drills": {"live": "window"}}, "the live drill window"),
    "it is old": (lambda lab: happen(lab, "time-jump 1300000"), "evenkeel_plan_max_age"),
    "the CA is another": (lambda lab: lab.event("ca-replaced"), "evenkeel_same_cluster"),
    "an upgrade is now due": (
        lambda lab: lab.event("version pve2 9.1.4") or {"upgrade": True},
        "Not in the plan: taking pve1, pve2 and pve3 out of service.",
    ),
}


@pytest.mark.parametrize("case", STALE)
def test_a_stale_plan_is_refused_before_the_balancer_goes_off(direct_lab, case):
    lab = direct_lab(used_cluster() if "value" not in case else cluster())
    checked = roll(lab, check=True)
    meanwhile, difference = STALE[case]
    options = {**(meanwhile(lab) or {}), **bound(checked)}
    assert difference in refusal(lab, lambda: roll(lab, "1-4", fails=True, **options))


def test_each_member_of_a_fleet_keeps_to_its_own_inherited_plan(direct_lab):
    labs, plans = {}, {}
    for label in ("no", "off"):
        labs[label] = direct_lab(cluster())
        plans |= roll(labs[label], "1-2", cluster_label=label)["published"]["evenkeel_plan"]
    lab, approval = labs["off"], handed_over({"plan": plans, "require_plan": "true"})
    options = {"approval": approval, "cluster_label": "no", "output_dir": "next"}
    assert "CA differs" in refusal(lab, lambda: roll(lab, "3", fails=True, **options))
    assert roll(lab, "3", **options | {"cluster_label": "off"})["rollout"]["done"]


def test_step_2_warns_of_a_plan_that_would_expire_on_the_way(direct_lab):
    lab, policy = direct_lab(cluster()), {**POLICY, "rollout": {"observe": "7d"}}
    assert "evenkeel_plan_max_age" in "".join(roll(lab, "1-2", policy)["warnings"])
    longer = roll(lab, "1-2", policy, approval={"plan_max_age": "30d"})
    assert "evenkeel_plan_max_age" not in "".join(longer["warnings"])
    assert saved(longer)["last_step"] == 8


def test_the_pilots_lower_margin_comes_from_the_plan(direct_lab, monkeypatch):
    lab = direct_lab(cluster())
    with monkeypatch.context() as patch:
        patch.setattr(PilotPlanner, "plan", lambda *_: Pilot(frozenset(PILOT), True, 1.0))
        checked = roll(lab, policy=UNDECIDED, check=True, tune=True)
    roll(lab, "1-5", UNDECIDED, **bound(checked))
    assert (free(lab), lab.cluster().crs.margin) == (PILOT, 1)


def test_a_plan_of_some_steps_allows_no_others(direct_lab):
    lab = direct_lab(cluster())
    checked = roll(lab, "1-3", check=True)
    assert "ends with step 3" in refusal(lab, lambda: roll(lab, fails=True, **bound(checked)))
    assert roll(lab, "1-3", **bound(checked))["rollout"]["done"]


def test_a_guest_that_is_enrolled_between_two_jobs_is_not_released(direct_lab):
    lab = direct_lab(cluster())
    first = roll(lab, "1-2")
    roll(lab, "3-5", **bound(first))
    lab.post("/cluster/ha/resources", sid="vm:140", state="started")
    lab.rounds(30)
    told = refusal(lab, lambda: roll(lab, fails=True, **bound(first)))
    assert "resource vm:140 (outsider): auto_rebalance false -> unset" in told

    # The pilot is judged all the same, and a new plan takes the rollout on from there.
    assert roll(lab, "5", **bound(first))["rollout"]["done"]
    assert free(lab) == PILOT
    finish(lab, **bound(roll(lab, "1-2")))
    assert free(lab) == MOVABLE | {"vm:140"}


def test_a_guest_that_is_tagged_in_the_middle_of_a_step_is_not_enrolled(direct_lab):
    lab = direct_lab(cluster())
    checked = roll(lab, check=True)
    lab.event("when PUT /cluster/options then guest-created 300 pve2 tags=ha")
    assert "resource vm:300" in roll(lab, fails=True, **bound(checked))["msg"]
    assert lab.cluster().resources == {}


def test_a_change_that_the_plan_refuses_takes_no_claim(direct_lab):
    lab = direct_lab(cluster())
    session = open_session(lab)
    writer = RolloutWriter(session, read_cluster(session))
    writer.on_change = Mock(side_effect=RefusedError("Not in the plan"))
    with pytest.raises(RefusedError, match="Not in the plan"):
        writer.write(lambda now: replace(now, crs=now.crs.updated({"ha": "static"})))
    assert lab.writes() == []


def test_a_gate_still_switches_the_balancer_off_and_pins(direct_lab):
    lab = direct_lab(cluster())
    checked = roll(lab, check=True)
    roll(lab, "1-4", **bound(checked))
    lab.event("migrate-fails")
    roll(lab, "5", **bound(checked))
    lab.rounds(30)
    assert "the balancer is now off" in roll(lab, "5", fails=True, **bound(checked))["msg"]
    assert free(lab) < PILOT
    lab.event("migrate-works")
    lab.rounds(6)
    finish(lab, **bound(checked))
    assert lab.cluster().crs.balancing


def test_the_drills_keep_to_the_plans_node_and_guests(direct_lab):
    lab = direct_lab(cluster())
    drills = {"live": "maintenance", "hosts": ["pve1"]}
    checked = roll(lab, check=True, drills=drills)
    node = saved(checked)["drill_node"]
    assert f"Live drills: maintenance, on {node}." in "\n".join(checked["progress"])
    other = min({"pve2", "pve3"} - {node})
    options = {"fails": True, "drills": {**drills, "node": other}, **bound(checked)}
    assert f"drills on {node}, and this run on {other}" in refusal(
        lab, lambda: roll(lab, **options)
    )

    def begin(**more):
        options = {"phase": "begin", "drills": drills, "policy": QUICK, **bound(checked)}
        return run_module("drill_step", lab, **options, **more)

    roll(lab, "1-4", **bound(checked))
    for sid in MOVABLE - {"vm:105", "vm:130"}:
        lab.post(f"/cluster/ha/resources/{sid}/migrate", node=other)
    lab.rounds(20)
    assert begin(check=True)["exercise"]["node"] == node
    happen(lab, f"guest-created 300 {node}")
    lab.post("/cluster/ha/resources", sid="vm:300", state="started")
    lab.rounds(4)
    assert "vm:300" in refusal(lab, lambda: begin(fails=True))


def test_a_plan_holds_the_upgrade_and_the_steps_after_it(direct_lab):
    lab = direct_lab(cluster())
    lab.event("version pve2 9.1.4")
    options = {"upgrade": True, "upgrade_remaining_guests": "migrate_or_shutdown"}
    checked = roll(lab, check=True, **options)
    plan = saved(checked)
    assert plan["nodes"] == ["pve1", "pve2", "pve3"]
    assert "vm:111 (gpu)" in next(
        line for line in "\n".join(checked["progress"]).splitlines() if "be shut down" in line
    )
    assert roll(lab, **options, **bound(checked))["upgrade_due"]
    lab.event("version pve2 9.2.6")
    finish(lab, **options, **bound(checked))
    assert free(lab) == MOVABLE
