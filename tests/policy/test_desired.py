"""What a policy wants of a cluster, and what it must leave alone."""

from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.config import Resource
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import RefusedError
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.plan import (
    check_moves,
    expected_moves,
    plan_writes,
    side_effects,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.versions import check_versions
from support.clusters import node, vm
from support.policies import (
    ALL_ENROLLED,
    GUESTS,
    cluster,
    guest_rule,
    node_rule,
    planned,
    refusal,
    wanted,
)

APART = guest_rule("apart", "vm:100,vm:101", "negative")
HOME = node_rule("home", "vm:102,vm:103", "pve1:2,pve3")
RULED = cluster(resources=ALL_ENROLLED, rules=[APART, HOME])


def test_guests_are_enrolled_in_their_power_state_and_containers_pinned():
    have = cluster([*GUESTS, vm(105, "pve1", status="paused")])
    resources = wanted(have, {"resources": ["all"]}).resources
    assert resources["vm:100"] == Resource("vm:100", "started")
    assert resources["vm:104"] == Resource("vm:104", "stopped")
    assert resources["vm:105"].state == "started"
    assert resources["ct:200"] == Resource("ct:200", "started", auto_rebalance=False)
    assert "vm:9000" not in resources


def test_later_entries_override_field_by_field():
    entries = [
        {"guests": "all", "failback": False, "max_restart": 2},
        {"guests": "dns", "auto_rebalance": True, "max_restart": 3},
        {"guests": "db-2", "state": "absent"},
    ]
    resources = wanted(cluster(), {"resources": entries}).resources
    assert resources["ct:200"] == Resource("ct:200", "started", False, True, 3)
    assert "vm:101" not in resources


def test_omitted_fields_are_left_alone():
    have = cluster(resources=[{"sid": "vm:104", "state": "stopped", "max_restart": 5}])
    want = wanted(have, {"resources": [{"guests": 104, "auto_rebalance": False}]})
    assert want.resources["vm:104"] == Resource("vm:104", "stopped", None, False, 5)


def test_defaults_and_order_are_no_change():
    have = cluster(
        resources=[*ALL_ENROLLED[1:], {"sid": "vm:100", "state": "enabled"}], rules=[HOME]
    )
    defaults = {"ha_state": "started", "failback": True, "max_restart": 1, "comment": ""}
    rule = {"name": "home", "resources": "103,102", "nodes": ["pve3:0", "pve1:2"], "strict": False}
    crs = {"mode": "basic", "auto_rebalance": False, "threshold": 30}
    assert (
        planned(have, {"crs": crs, "resources": [{"guests": 100, **defaults}], "rules": [rule]})
        == []
    )


def test_crs_is_merged_and_keeps_unknown_keys():
    have = cluster(crs={"ha": "dynamic", "later": "x"})
    added = {"ha-auto-rebalance-margin": "15", "ha-auto-rebalance": "0"}
    assert wanted(have, {"crs": {"margin": 15}}).crs.stored == {**have.crs.stored, **added}
    assert wanted(have, {"crs": {"state": "absent"}}).crs.stored == {}


@pytest.mark.parametrize(
    ("entry", "members"),
    [
        ({"resources": [104], "members": "add"}, {"vm:102", "vm:103", "vm:104"}),
        ({"resources": [103, 104, 777], "members": "remove"}, {"vm:102"}),
        ({"resources": [104]}, {"vm:104"}),
    ],
)
def test_members(entry, members):
    rule = wanted(RULED, {"rules": [{"name": "home", **entry}]}).rules["home"]
    assert rule == replace(RULED.rules["home"], resources=members)


def test_removing_a_resource_leaves_no_invalid_rule():
    policy = {"resources": [{"guests": [100, 102], "state": "absent"}]}
    want = wanted(RULED, policy)
    assert [(write.action, write.name) for write in plan_writes(RULED, want)] == [
        ("delete", "apart"),
        ("update", "home"),
        ("delete", "vm:100"),
        ("delete", "vm:102"),
    ]
    [warning] = side_effects(RULED, want, parse_policy(policy))
    assert "Rule apart" in warning


def test_a_rule_that_loses_too_many_members_goes_with_a_warning():
    policy = {"rules": [{"name": "apart", "resources": 100, "members": "remove"}]}
    [warning] = side_effects(RULED, wanted(RULED, policy), parse_policy(policy))
    assert "Rule apart is removed" in warning


def test_a_resource_whose_guest_is_gone_can_be_removed_twice():
    have = cluster(resources=[{"sid": "vm:777"}])
    policy = {"resources": [{"guests": 777, "state": "absent"}]}
    assert wanted(have, policy).resources == {}
    assert planned(wanted(have, policy), policy) == []


def test_only_prune_removes_and_only_in_the_sections_given():
    assert planned(RULED, {"resources": [100], "rules": []}) == []
    assert planned(RULED, {"crs": {}, "rules": [""]}, prune=True) == []
    assert wanted(RULED, {"rules": [{"name": "home"}]}, prune=True).rules.keys() == {"home"}
    want = wanted(RULED, {"resources": ["tag:db"]}, prune=True)
    assert (want.resources.keys(), want.rules.keys()) == ({"vm:100", "vm:101"}, {"apart"})


@pytest.mark.parametrize("entries", [[], ["tag:prd"], [{"guests": "tag:prd", "optional": True}]])
def test_an_empty_match_never_prunes_everything(entries):
    assert "no guest" in refusal(RULED, {"resources": entries}, prune=True)


def test_a_node_that_is_down_costs_its_guests_nothing():
    hidden = {"vmid": 103, "type": "qemu", "node": "pve3", "status": "unknown"}
    guests = [hidden if guest["vmid"] == 103 else guest for guest in GUESTS]
    have = cluster(guests, resources=ALL_ENROLLED[2:4], rules=[HOME])
    policy = {"resources": ["web-*"], "rules": [{"name": "home", "resources": "web-*"}]}
    assert planned(have, policy, prune=True) == []
    assert "node is down" in refusal(have, {"resources": ["web-2"]})
    assert "unknown while their node is down" in refusal(cluster(guests), {"resources": [103]})


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ({"resources": [102], "nodes": "pve2"}, ["home and r1", "vm:102 (web-1)", "only one node"]),
        (
            {"resources": "100-104", "exclude": "web-*,104", "affinity": "together"},
            ["apart and r1"],
        ),
        ({"resources": [104], "affinity": "apart"}, ["two guests or more"]),
        ({"resources": [102, 104], "affinity": "apart"}, ["home and r1", "one priority"]),
        ({"resources": "tag:prod,dns", "affinity": "apart"}, ["on 3 nodes", "Split the rule"]),
        ({"resources": "tag:db", "nodes": "pve1"}, ["apart and r1", "Add nodes"]),
        ({"resources": [104], "nodes": "pve1:1", "affinity": "negative"}, ["no priorities"]),
        ({"resources": [104], "nodes": "pve1,pve2,pve3", "affinity": "negative"}, ["every node"]),
        ({"resources": [100, 104]}, ["needs `affinity`"]),
        ({"resources": [104], "type": "resource", "nodes": "pve1"}, ["only a node-affinity rule"]),
        ({"resources": [104], "exclude": 104, "nodes": "pve1"}, ["no guest is left"]),
    ],
)
def test_an_infeasible_rule_names_the_rules_the_guests_and_the_way_out(rule, told):
    message = refusal(RULED, {"rules": [{"name": "r1", **rule}]})
    assert all(part in message for part in told), message


def test_a_rule_holds_only_resources():
    message = refusal(cluster(), {"rules": [{"name": "r1", "resources": 100, "nodes": "pve1"}]})
    assert "only HA resources, and not vm:100 (db-1)" in message


def test_a_rule_that_is_invalid_already_blocks_no_other_change():
    have = cluster(resources=ALL_ENROLLED, rules=[guest_rule("lone", "vm:100", "negative")])
    assert len(planned(have, {"rules": [{"name": "r1", "resources": 101, "nodes": "pve2"}]})) == 1
    assert "two guests" in refusal(have, {"rules": [{"name": "lone", "comment": "x"}]})


def test_a_resource_in_error_takes_only_disabled():
    manager = {"services": {"vm:100": {"state": "error", "node": "pve1"}}}
    have = cluster(resources=ALL_ENROLLED, manager=manager)
    assert "ha_state: disabled" in refusal(have, {"resources": [{"guests": 100, "comment": "x"}]})
    assert planned(have, {"resources": [{"guests": 100, "ha_state": "disabled"}]})


@pytest.mark.parametrize(
    ("comment", "told"),
    [("5 €", "garble '€'"), ("a\nb", "line break"), (0, "drops"), ("x" * 4001, "longer")],
    ids=["wide", "lines", "zero", "long"],
)
def test_a_comment_that_proxmox_would_garble_is_refused(comment, told):
    assert told in refusal(RULED, {"resources": [{"guests": 100, "comment": comment}]})


def test_a_decomposed_accent_is_latin_1():
    want = wanted(RULED, {"resources": [{"guests": 100, "comment": "Zu\u0308rich"}]})
    assert want.resources["vm:100"].comment == "Z\xfcrich"


def test_the_moves_of_a_change_and_their_limits():
    rule = {"name": "r1", "resources": [101, 104, 200], "nodes": "pve1"}
    have = cluster(resources=ALL_ENROLLED, rules=[node_rule("due", "vm:103", "pve2")])
    want = wanted(have, {"rules": [rule]})
    moves = expected_moves(have, want)
    assert {(move.sid, move.target, move.how) for move in moves} == {
        ("vm:101", "pve1", "migrate"),
        ("ct:200", "pve1", "relocate"),
    }
    check_moves(have, want, moves, allow_restarts=True, max_moves=2)
    with pytest.raises(RefusedError, match=r"restart .* ct:200 \(dns\) from pve3 to pve1"):
        check_moves(have, want, moves, allow_restarts=False, max_moves=None)
    with pytest.raises(RefusedError, match="evenkeel_max_moves=2"):
        check_moves(have, want, moves, allow_restarts=True, max_moves=1)


def half_upgraded(version, **keys):
    return cluster(
        nodes=[node("pve1", version="9.2.11"), node("pve2", version=version), "pve3"], **keys
    )


A_RULE = {"name": "r1", "resources": 100, "nodes": "pve1"}


@pytest.mark.parametrize(
    ("version", "policy", "needed"),
    [
        ("8.4.1", {"rules": [A_RULE]}, "9.0"),
        ("8.4.1", {"resources": [{"guests": 100, "failback": False}]}, "9.0"),
        ("9.1.4", {"crs": "dynamic"}, "9.2"),
        ("9.1.9", {"crs": {"mode": "static", "auto_rebalance": True}}, "9.2"),
        ("9.0.3", {"resources": [{"guests": 100, "auto_rebalance": False}]}, "9.2"),
        ("9.2.5", {"rules": [{**A_RULE, "affinity": "negative"}]}, "9.2.6"),
    ],
)
def test_what_a_cluster_cannot_do_names_the_version(version, policy, needed):
    have = half_upgraded(version, resources=ALL_ENROLLED)
    with pytest.raises(RefusedError, match=f"VE {needed} on every node, but pve2 runs {version}"):
        check_versions(have, planned(have, policy))


def test_an_old_cluster_does_what_it_can():
    have = half_upgraded("8.4.1")
    crs = {"mode": "static", "auto_rebalance": False}
    want = wanted(have, {"crs": crs, "resources": [{"guests": "dns", "failback": True}]})
    check_versions(have, plan_writes(have, want))
    assert want.crs.stored == {"ha": "static"}
    assert want.resources == {"ct:200": Resource("ct:200", "started")}


def test_unmigrated_groups_block_only_rules():
    have = cluster(resources=[{"sid": "vm:100"}, {"sid": "vm:101", "group": "old"}])
    check_versions(have, planned(have, {"resources": [102]}))
    with pytest.raises(RefusedError, match=r"groups \(old\) have not been migrated"):
        check_versions(have, planned(have, {"rules": [A_RULE]}))
