import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import FilterModule
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.failover import (
    failover,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.planner import failover_check
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.plan_checker import check_plan
from support.recordings import cases

plan_moves = FilterModule().filters()["plan_moves"]


def under_ha(guests, **keys):
    return snapshot(guests, **{"crs": {"ha": "dynamic"}, "resources": enrolled(guests), **keys})


def crowd(count=6, on="pve1"):
    return [vm(100 + index, on) for index in range(count)]


def apart(name, *sids, affinity="negative"):
    members = ",".join(sids)
    return {"rule": name, "type": "resource-affinity", "affinity": affinity, "resources": members}


def places(plan):
    return {sid: move["target"] for move in plan["moves"] for sid in [move["sid"], *move["with"]]}


@pytest.mark.slow
def test_recorded_cases_are_reached_legally_within_two_percent_of_the_optimum():
    moved = optimum = 0
    for case in cases("plans/plans"):
        plan = plan_moves(case["cluster"], **case["ask"], protect_failover=False)
        imbalance, guests = check_plan(case["cluster"], plan)
        assert plan["reached"] == (imbalance <= case["ask"]["target"]), case["id"]
        assert plan["reached"] == case["expect"]["reachable"], case["id"]
        assert bool(plan["obstacles"]) != plan["reached"], case["id"]
        if plan["reached"]:
            moved, optimum = moved + guests, optimum + case["expect"]["best"]
    assert 0 < optimum <= moved <= 1.02 * optimum


def test_an_empty_node_is_filled_and_each_move_says_where_it_leads():
    plan = plan_moves(under_ha(crowd()), target=0)
    assert sorted(places(plan).values()) == ["pve2", "pve2", "pve3", "pve3"]
    assert plan["reached"]
    assert (
        plan["moves"][0]["reason"]
        == "Levels the load: pve1 from 20 % to 17 %, pve2 from 1 % to 5 %."
    )
    assert set(plan["moves"][-1]["loads"].values()) == {7.66}
    assert json.loads(json.dumps(plan)) == plan


def test_a_cluster_within_its_target_is_left_alone():
    plan = plan_moves(under_ha(crowd()), target=90)
    assert (plan["moves"], plan["reached"], plan["obstacles"]) == ([], True, [])


def test_room_is_made_first():
    hungry = {"maxcpu": 1, "cpu": 0, "maxmem": 8 * GIB, "mem": 8 * GIB}
    busy = {"maxcpu": 8, "cpu": 0.9, "maxmem": 8 * GIB, "mem": 8 * GIB}
    guests = [
        vm(100, "pve1", **busy),
        vm(101, "pve1", **busy),
        vm(102, "pve2", **hungry),
        ct(103, "pve2", **{**hungry, "mem": 42 * GIB}),
        ct(104, "pve1", **{**hungry, "mem": 26 * GIB}),
    ]
    cluster = under_ha(guests, nodes=["pve1", "pve2"])
    plan = plan_moves(cluster, target=10, protect_failover=False)
    check_plan(cluster, plan)
    assert plan["reached"]
    assert plan["moves"][0]["reason"].startswith("Makes room on pve2 for vm:10")


def test_memory_limit_is_settable_and_named():
    cluster = under_ha(crowd())
    plan = plan_moves(cluster, target=0, max_memory="5 %")
    check_plan(cluster, plan, max_memory=5)
    assert len(plan["moves"]) == 2
    assert "beyond 5 % of its memory" in plan["obstacles"][0]


@pytest.mark.parametrize(
    ("guest", "resource", "why"),
    [
        (ct(100, "pve1"), {}, "would be restarted"),
        (vm(100, "pve1"), {"auto-rebalance": 0}, "is pinned"),
        (vm(100, "pve1"), {"state": "ignored"}, "is not managed by HA"),
        (vm(100, "pve1", lock="backup"), {}, "is locked (backup)"),
        (vm(100, "pve1", config={"hostpci0": "0000:01:00"}), {}, "hostpci0"),
    ],
)
def test_a_guest_that_must_stay_is_named_with_its_reason(guest, resource, why):
    guests = [guest, {**guest, "vmid": 101}]
    cluster = under_ha(guests, resources=[{**row, **resource} for row in enrolled(guests)])
    plan = plan_moves(cluster)
    assert (plan["moves"], plan["reached"]) == ([], False)
    assert why in plan["obstacles"][0]


def test_guests_outside_ha_join_only_when_asked_and_protected_ones_never():
    cluster = snapshot(crowd(3))
    assert plan_moves(cluster)["moves"] == []
    plan = plan_moves(cluster, include_unmanaged="yes", protected="100-101")
    assert list(places(plan)) == ["vm:102"]


def test_the_policy_is_applied_in_thought():
    policy = {"resources": [{"guests": ["all"]}, {"guests": [100, 101], "auto_rebalance": False}]}
    assert list(places(plan_moves(snapshot(crowd(3)), policy))) == ["vm:102"]


@pytest.mark.parametrize("rival", [vm(200, "pve2", cpu=0), stopped(vm(200, "pve2"))])
def test_field_report_23_the_emptiest_node_holds_the_rival(rival):
    guests = [vm(100, "pve1", cpu=1), ct(101, "pve1", cpu=1), ct(102, "pve3", cpu=1), rival]
    plan = plan_moves(under_ha(guests, rules=[apart("db", "vm:100", "vm:200")]), protected=[200])
    assert plan["moves"] == []
    assert any("rule 'db' keeps it apart from vm:200 on pve2" in line for line in plan["obstacles"])


def test_field_report_23_failback_would_undo_the_move():
    rule = {"rule": "home", "type": "node-affinity", "resources": "vm:100,vm:101"}
    plan = plan_moves(under_ha(crowd(2), rules=[{**rule, "nodes": "pve1:2,pve2:1"}]))
    assert plan["moves"] == []
    assert "rule 'home' prefers pve1" in plan["obstacles"][0]
    assert plan_moves(under_ha(crowd(2), rules=[{**rule, "nodes": "pve1,pve2"}]))["moves"]


def test_field_report_23_a_group_moves_as_one():
    guests = [*crowd(2), ct(102, "pve1"), ct(103, "pve1")]
    cluster = under_ha(guests, rules=[apart("app", "vm:100", "vm:101", affinity="positive")])
    (move,) = plan_moves(cluster)["moves"]
    assert (move["sid"], move["with"]) == ("vm:100", ["vm:101"])
    capped = plan_moves(cluster, max_moves=1)
    assert capped["moves"] == []
    assert any("would pass the cap of 1 migration" in line for line in capped["obstacles"])


def test_a_node_in_maintenance_gets_nothing():
    cluster = under_ha(crowd(), nodes=["pve1", "pve2", node("pve3", status="maintenance")])
    assert set(places(plan_moves(cluster)).values()) == {"pve2"}


def test_a_move_that_gains_little_is_not_worth_making():
    guests = [ct(100, "pve1", cpu=1, mem=40 * GIB), vm(101, "pve1", cpu=0, mem=GIB // 64)]
    assert plan_moves(under_ha(guests))["moves"] == []
    assert len(plan_moves(under_ha(guests), min_gain=0)["moves"]) == 1


def test_static_mode_is_measured_as_its_balancer_would():
    guests = [vm(100, "pve1", cpu=0, mem=0), vm(101, "pve1", cpu=0, mem=0)]
    assert plan_moves(under_ha(guests, nodes=["pve1", "pve2"]))["moves"] == []
    plan = plan_moves(under_ha(guests, nodes=["pve1", "pve2"], crs={"ha": "static"}))
    assert (plan["measure"], plan["migrations"]) == ("static", 1)


def spare_node_cluster():
    """vm:100 fits on pve3 only while that stays almost empty."""
    guests = [
        vm(100, "pve1", maxmem=56 * GIB, mem=30 * GIB),
        *(vm(200 + index, "pve2", maxmem=6 * GIB, mem=6 * GIB, cpu=1) for index in range(4)),
        vm(210, "pve2", maxmem=2 * GIB, mem=2 * GIB, cpu=0.5),
    ]
    return under_ha(guests)


def survivors(cluster, moves=()):
    where = places({"moves": moves})
    guests = [{**g, "node": where.get(f"vm:{g['vmid']}", g["node"])} for g in cluster["guests"]]
    return {
        name for name, loss in failover(parse_snapshot(under_ha(guests))).items() if loss.survived
    }


@pytest.mark.parametrize("work", [10**7, 1], ids=["each step checked", "by margin"])
def test_a_survivable_node_loss_stays_survivable(monkeypatch, work):
    monkeypatch.setattr(failover_check, "_WORK", work)
    cluster = spare_node_cluster()
    assert "pve1" in survivors(cluster)
    assert "pve1" not in survivors(cluster, plan_moves(cluster, protect_failover=False)["moves"])
    plan = plan_moves(cluster)
    assert plan["moves"]
    assert survivors(cluster, plan["moves"]) >= survivors(cluster)
    assert "no longer survive the loss of pve1" in plan["obstacles"][0]


def test_a_plan_ends_where_failover_can_no_longer_be_checked(monkeypatch):
    monkeypatch.setattr(failover_check, "_WORK", 0)
    monkeypatch.setattr(failover_check, "_LAST_REPLAYS", 2)
    guests = [*crowd(), vm(200, "pve1", maxmem=30 * GIB, mem=GIB)]
    plan = plan_moves(under_ha(guests), target=0)
    assert (plan["migrations"], plan["reached"]) == (2, False)
    assert "plan again after these" in plan["obstacles"][0]


@pytest.mark.parametrize("nodes", [["pve1"], ["pve1", node("pve2", status="offline")]])
def test_a_lone_node_is_balanced(nodes):
    assert plan_moves(under_ha(crowd(), nodes=nodes), target=0)["reached"]


def test_options_may_be_the_strings_of_a_survey():
    typed = {"target": " 5 % ", "max_moves": "3", "protect_failover": "False", "protected": ""}
    cluster = under_ha(crowd())
    assert plan_moves(cluster, "", **typed) == plan_moves(cluster, target=5, max_moves=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": -1}, "target: expected a number from 0 to 100"),
        ({"target": True}, "target: expected a number"),
        ({"max_memory": 0.9}, "Write 90 for 90 %"),
        ({"max_moves": 1.5}, "whole number"),
        ({"protected": "nobody"}, "matches no guest"),
        ({"targt": 5}, "Did you mean 'target'"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(AnsibleFilterError, match=message):
        plan_moves(under_ha(crowd()), **options)


def test_unknown_load_is_not_taken_for_an_empty_node():
    with pytest.raises(AnsibleFilterError, match="The load of pve3 is unknown"):
        plan_moves(under_ha(crowd(), nodes=["pve1", "pve2", node("pve3", cpu=None, mem=None)]))
