"""The filter's answers, held against what the lab then does."""

import pytest
from ansible.errors import AnsibleFilterError

from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.direct_lab import DirectLab
from support.filters import load_filter

explain = load_filter("explain")
ON = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 10}
WEB, DB = vm(100, "pve1", name="web-1"), vm(101, "pve2", name="db-1")
BUSY = [vm(100, "pve1", maxcpu=8, cpu=0.9), vm(101, "pve1", maxcpu=8, cpu=0.5), vm(102, "pve2")]


def cluster(guests=(WEB, DB), **keys):
    return snapshot(guests, **{"resources": enrolled(guests), **keys})


def on_nodes(nodes, resources="vm:100"):
    keys = {"resources": resources, "nodes": nodes, "strict": 1}
    return {"rule": "home", "type": "node-affinity", **keys}


def pair(affinity):
    keys = {"resources": "vm:100,vm:101", "affinity": affinity}
    return {"rule": "pair", "type": "resource-affinity", **keys}


def against(answer):
    return {name: [(r["code"], r["rule"]) for r in rs] for name, rs in answer["nodes"].items()}


@pytest.mark.parametrize(
    "typed",
    [100, "100", " vm:100 ", "VM 100", "qemu/100", "web-1", "100 (web-1)", "vm:100 (web-1)"],
)
def test_a_guest_is_named_as_people_type_it(typed):
    assert explain(cluster(), guest=typed)["sid"] == "vm:100"


@pytest.mark.parametrize(
    ("typed", "message"),
    [("", "name a guest"), ("web-2", "web-1"), ("all", "exactly one"), ("CT 100", "100")],
)
def test_anything_but_one_guest_is_refused(typed, message):
    with pytest.raises(AnsibleFilterError, match=message):
        explain(cluster(), guest=typed)


def test_each_node_has_its_reasons_and_doubts_stand_apart():
    nodes = ["pve1", "pve2", "pve3", node("pve4", status="maintenance"), "pve5"]
    rules = [on_nodes("pve1,pve2,pve4,pve5"), pair("negative")]
    answer = explain(cluster(nodes=nodes, rules=rules), guest=100)
    assert against(answer) == {
        "pve1": [],
        "pve2": [("keep-apart", "pair")],
        "pve3": [("node-rule", "home")],
        "pve4": [("node-maintenance", None)],
        "pve5": [],
    }
    assert ("unread", "pve5") in {(one["code"], one["node"]) for one in answer["unknown"]}


def test_a_partner_that_does_not_fit_keeps_the_guest_off_a_node():
    guests = [WEB, vm(101, "pve1", maxmem=40 * GIB, mem=40 * GIB)]
    nodes = ["pve1", "pve2", node("pve3", maxmem=32 * GIB)]
    answer = explain(cluster(guests, nodes=nodes, rules=[pair("positive")]), guest=100)
    assert against(answer) == {"pve1": [], "pve2": [], "pve3": [("memory", None)]}


def test_the_balancer_and_the_failover_do_what_was_said():
    given = cluster(BUSY, crs=ON)
    said = {one: explain(given, guest=one)["balancer"] for one in (100, 101, 102)}
    assert {one["reason"] for one in said.values()} == {"chosen", "others_first"}
    lab = DirectLab(given)
    lab.rounds(30)
    for guest in BUSY:
        target = said[guest["vmid"]]["target"] or guest["node"]
        assert lab.cluster().guests[f"vm:{guest['vmid']}"].node == target

    given = cluster()
    lab, failover = DirectLab(given), explain(given, guest=100)["failover"]
    lab.event("node-down pve1")
    lab.rounds(30)
    assert (failover["target"], failover["runs"]) == (lab.cluster().guests["vm:100"].node, True)


PINNED = [{"sid": "vm:100"}, {"sid": "vm:101", "auto-rebalance": 0}]


@pytest.mark.parametrize(
    ("guest", "keys", "reason", "words"),
    [
        (100, {"resources": []}, "not_ha", "HA manages"),
        (100, {"crs": {}}, "disabled", "off"),
        (100, {"crs": {"ha-auto-rebalance": 1}}, "disabled", "basic mode"),
        (101, {"resources": PINNED}, "pinned", "is pinned"),
        (100, {"resources": PINNED, "rules": [pair("positive")]}, "pinned", "pinned vm:101"),
        (100, {"rules": [on_nodes("pve1")]}, "no_target", "no other node"),
        (100, {"crs": ON | {"ha-auto-rebalance-threshold": 99}}, "below_threshold", "Moving this"),
        (100, {"crs": ON | {"ha-auto-rebalance-margin": 99}}, "below_margin", "margin of 99 %"),
        (100, {"guests": [stopped(WEB), DB]}, "not_started", "stopped"),
    ],
)
def test_why_the_balancer_leaves_it(guest, keys, reason, words):
    answer = explain(cluster(**{"guests": BUSY, "crs": ON, **keys}), guest=guest)["balancer"]
    assert (answer["would_move"], answer["reason"]) == (False, reason)
    assert words in answer["text"]


def test_a_policy_is_applied_first_and_a_restart_is_told():
    guests = [ct(100, "pve1", maxcpu=8, cpu=0.9), vm(101, "pve1", maxcpu=8, cpu=0.9)]
    policy = {"crs": {"mode": "dynamic", "auto_rebalance": True}}
    answer = explain(cluster(guests), guest=100, policy=policy)["balancer"]
    assert answer["would_move"]
    assert "restarts" in answer["text"]


SMALL = ["pve1", *(node(name, maxmem=8 * GIB) for name in ("pve2", "pve3"))]
DOWN = [node("pve1", status="offline"), "pve2", "pve3", "pve4", "pve5"]
LARGE = vm(100, "pve1", maxmem=30 * GIB, mem=30 * GIB)


@pytest.mark.parametrize(
    ("keys", "reason", "runs", "words"),
    [
        ({"resources": []}, "not_ha", False, "stays down"),
        ({"rules": [on_nodes("pve1")]}, "stranded", False, "rule 'home'"),
        ({"nodes": ["pve1", "pve2"], "qdevice": {}}, "no_quorum", False, "quorum"),
        ({"guests": [LARGE], "nodes": SMALL}, "overfull", False, "memory"),
        ({"guests": [stopped(WEB)]}, "stopped", False, "stays stopped, on pve2"),
        ({"nodes": ["pve1", "pve2", node("pve3", mem=None)]}, "unknown", None, "pve3"),
        ({"rules": [on_nodes("pve2,pve3")]}, "recovered", True, "due to move it to pve3"),
        ({"nodes": DOWN}, "recovered", True, "due to move it to pve3"),
    ],
)
def test_where_it_goes_when_its_node_fails(keys, reason, runs, words):
    answer = explain(cluster(**keys), guest=100)["failover"]
    assert (answer["reason"], answer["runs"]) == (reason, runs)
    assert words in answer["text"]
