"""The terminal, the report and the lab's own record name the same moves."""

import pytest

from support.clusters import GIB, ct, enrolled, snapshot, vm
from support.maintenance import small_cluster
from support.modules import run_module
from support.reports import (
    BALANCING,
    Page,
    drawn,
    lopsided,
    moves_in_lab,
    moves_in_report,
    moves_in_terminal,
    report_of,
)
from support.rollouts import POLICY, cluster, roll

APART = {"name": "apart", "affinity": "negative", "resources": [100, 101]}


def forecast_in(result):
    moves = report_of(result)["assessment"]["forecast"]["moves"]
    return sorted((move["sid"], move["target"]) for move in moves)


def test_an_audit_names_what_the_balancer_then_does(direct_lab):
    lab = direct_lab(lopsided())
    pair = {"name": "pair", "affinity": "positive", "resources": [100, 101]}
    crs = {"mode": "dynamic", "auto_rebalance": True, "threshold": 20, "margin": 1}
    policy = {"crs": crs, "rules": [pair]}
    audited = run_module("cluster_audit", lab, policy=policy, tune=False)
    named = moves_in_report(audited)
    assert named == moves_in_terminal(audited) == forecast_in(audited)
    assert f"would make {len(named)} moves" in "".join(audited["progress"])
    checked = run_module("policy_apply", lab, policy=policy, balancer_on=True, check=True)
    assert moves_in_report(checked) == moves_in_terminal(checked) == named
    run_module("policy_apply", lab, policy=policy, balancer_on=True)
    lab.rounds(60)
    assert {"vm:100", "vm:101"} < {sid for sid, _node in named}
    assert moves_in_lab(lab) == named


def test_an_audit_expects_no_move_of_a_guest_that_apply_would_pin(direct_lab):
    local = {"scsi0": "local-lvm:vm-100-disk-0"}
    guests = [vm(100, "pve1", cpu=1, config=local), vm(101, "pve1", cpu=0.9)]
    policy = {"crs": {"mode": "dynamic", "auto_rebalance": True}, "resources": "all"}
    lab = direct_lab(snapshot(guests))
    named = moves_in_report(run_module("cluster_audit", lab, policy=policy, tune=False))
    run_module("policy_apply", lab, policy=policy, balancer_on=True)
    lab.rounds(30)
    assert named == moves_in_lab(lab) == [("vm:101", "pve2")]


def test_a_rule_moves_a_guest_as_forecast_while_others_are_enrolled(direct_lab):
    """In basic mode the newcomers make pve2 the fuller node, once HA counts them."""
    old = [vm(100, "pve1"), vm(101, "pve1"), vm(102, "pve3")]
    lab = direct_lab(snapshot([*old, vm(200, "pve2"), vm(201, "pve2")], resources=enrolled(old)))
    rule = {"name": "away", "nodes": ["pve2", "pve3"], "resources": [100]}
    policy = {"resources": "all", "rules": [rule]}
    checked = run_module("policy_apply", lab, policy=policy, check=True)
    assert moves_in_report(checked) == moves_in_terminal(checked) == [("vm:100", "pve3")]
    applied = run_module("policy_apply", lab, policy=policy)
    lab.rounds(10)
    assert moves_in_report(applied) == moves_in_lab(lab) == [("vm:100", "pve3")]


@pytest.mark.parametrize("planning", [{"check": True}, {"steps": "1-2"}])
@pytest.mark.parametrize("pilot_observe", ["5m", "30s"])
def test_a_rollout_makes_the_moves_of_its_plan(direct_lab, tmp_path, planning, pilot_observe):
    lab = direct_lab(cluster())
    policy = {**POLICY, "rollout": {**POLICY["rollout"], "pilot_observe": pilot_observe}}
    policy["crs"] = {**POLICY["crs"], "hold_duration": 6}
    planned = roll(lab, tmp_path, policy, **planning)
    named = moves_in_report(planned)
    causes = {row["cause"] for row in report_of(planned)["change"]["guests"]}
    assert causes == {"policy", "balancer"}
    assert named == moves_in_terminal(planned) == forecast_in(planned)
    done = roll(lab, tmp_path, policy)
    assert moves_in_report(done) == forecast_in(done) == moves_in_lab(lab) == named
    change = report_of(done)["change"]
    assert (change["status"], {row["certainty"] for row in change["guests"]}) == ("done", {"done"})


def test_rebalancing_makes_the_moves_that_it_recommended(direct_lab):
    lab = direct_lab(lopsided(crs={**BALANCING, "ha-auto-rebalance": 0}))
    advice = run_module("rebalance", lab, level="recommend", quiet_period="0s")
    named = moves_in_report(advice)
    assert named == sorted((move["sid"], move["target"]) for move in advice["moves"]) != []
    assert all(f"from pve1 to {node}" in "".join(advice["progress"]) for _sid, node in named)
    done = run_module("rebalance", lab, plan=advice["plan"], quiet_period="0s")
    assert moves_in_report(done) == moves_in_lab(lab) == named
    assert report_of(done)["change"]["plan_id"] == advice["plan"]["id"]


def test_rolling_work_does_what_its_plan_names_with_the_worst_first(direct_lab, run_on):
    tied = vm(104, "pve2", name="gpu", config={"hostpci0": "0000:01:00.0"}, maxmem=GIB)
    lab = direct_lab(small_cluster([ct(103, "pve1")], [tied]))
    run = run_on(lab)
    run.roll(check=True, remaining_guests="shutdown")
    planned = report_of(run.plan)["change"]["guests"]
    named = moves_in_report(run.plan)
    assert named == moves_in_terminal(run.plan)
    assert [row["outcome"] for row in planned[:3]] == [
        "will be shut down",
        "will restart",
        "will move",
    ]
    assert ["will be shut down", "gpu vm:104", "pve2"] in [
        r[:3] for r in Page(drawn(run.plan)).rows
    ]

    homes = {(sid, guest.node) for sid, guest in lab.cluster().guests.items()}
    run.roll(remaining_guests="shutdown")
    away = [move for move in moves_in_lab(lab) if move not in homes]
    assert moves_in_report(run.plan) == away == named
    change = report_of(run.plan)["change"]
    assert (change["status"], change["guests"][0]["outcome"]) == ("done", "shut down")
    assert (change["risks"], change["back_out"]["commands"]) == ([], [])
