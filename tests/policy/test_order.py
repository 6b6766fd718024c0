"""Any state to any state, in writes that Proxmox accepts one by one."""

import random
from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.cluster import Manager
from ansible_collections.evenkeel.pve.plugins.module_utils._model.config import Rule
from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import Pins
from ansible_collections.evenkeel.pve.plugins.module_utils._model.rules import check_rules
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.export import export_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.plan import plan_writes
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.render import render_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.versions import (
    version_problems,
    within_reach,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.writes import put_back
from support.clusters import enrolled, vm
from support.policies import ALL_ENROLLED, cluster, guest_rule, node_rule, planned, wanted

NODES = ("pve1", "pve2", "pve3", "pve4")
VMS = [vm(100 + number, NODES[number % 4]) for number in range(9)]
BARE = cluster(VMS, nodes=NODES, resources=enrolled(VMS))
ON = {"ha": "dynamic", "ha-auto-rebalance": "1"}


def random_rule(chance, name, sids):
    members = frozenset(chance.sample(sids, chance.randint(1, 3)))
    affinity = chance.choice(["positive", "negative"])
    common = {"enabled": chance.random() < 0.9, "comment": chance.choice([None, "note"])}
    if chance.random() < 0.6:
        return Rule(name, "resource-affinity", members, affinity, **common)
    nodes = {n: int(chance.random() < 0.15) for n in chance.sample(NODES, chance.randint(1, 3))}
    return Rule(
        name, "node-affinity", members, affinity, nodes, chance.choice([None, True]), **common
    )


def random_state(chance):
    sids, rules = chance.sample(sorted(BARE.resources), chance.randint(7, 9)), {}
    for _attempt in range(25):
        rule = random_rule(chance, f"r{chance.randrange(8)}", sids)
        if not check_rules({**rules, rule.name: rule}.values(), NODES):
            rules[rule.name] = rule
    return replace(BARE, resources={sid: BARE.resources[sid] for sid in sids}, rules=rules)


def written(state, writes):
    """Make the writes, judging each as Proxmox does, by the model's checks over all rules."""
    for write in writes:
        key = f"{write.kind}s"
        objects = dict(getattr(state, key))
        assert objects.pop(write.name, None) == write.before
        if write.after:
            objects[write.name] = write.after
        state = replace(state, **{key: objects})
        if write.kind == "rule" and write.after:
            assert write.name not in check_rules(state.rules.values(), state.nodes), write
            assert write.before is None or write.before.type == write.after.type
        assert all(rule.resources <= state.resources.keys() for rule in state.rules.values())
    return state


def pairs(seed, number):
    chance = random.Random(seed)
    return [(random_state(chance), random_state(chance)) for _pair in range(number)]


def test_any_feasible_state_leads_to_any_other():
    made_way = 0
    for have, want in pairs(1, 400):
        writes = plan_writes(have, want)
        assert written(have, writes) == want
        made_way += any(getattr(write, "makes_way", False) for write in writes)
    assert made_way > 100


def test_after_a_failure_every_rule_is_old_or_new_and_whole():
    for have, want in pairs(2, 40):
        writes = plan_writes(have, want)
        for position, failed in enumerate(writes):
            done = writes[:position]
            state = written(have, [*done, *put_back(done, failed)])
            for name in have.rules.keys() | want.rules.keys():
                assert state.rules.get(name) in (have.rules.get(name), want.rules.get(name))


def test_a_rerun_finishes_a_change_killed_at_any_write():
    for have, want in pairs(3, 25):
        policy = export_policy(want)
        for rule in policy["rules"]:
            # As people write it: nothing says that a rule which made way must be enabled again.
            stored = have.rules.get(rule["name"])
            if rule["enabled"] and (stored is None or stored.enabled):
                del rule["enabled"]
            rule.setdefault("comment", "")
        writes = planned(have, policy, prune=True)
        for position in range(len(writes) + 1):
            state = written(have, writes[:position])
            state = written(state, planned(state, policy, prune=True))
            assert export_policy(state) == export_policy(want)


def test_another_policy_is_not_blocked_by_an_interrupted_swap():
    rules = [node_rule("zone-a", "vm:100", "pve1"), node_rule("zone-b", "vm:101", "pve2")]
    have = cluster(resources=ALL_ENROLLED, rules=rules)
    swapped = [{"name": "zone-a", "resources": 101}, {"name": "zone-b", "resources": 100}]
    killed = written(have, planned(have, {"rules": swapped})[:1])
    assert [write.name for write in planned(killed, {"crs": "static"})] == ["crs"]


def test_an_exported_file_changes_nothing():
    odd = cluster(
        crs={"ha-auto-rebalance": "0", "ha-auto-rebalance-threshold": "0.30", "later": "x"},
        resources=[
            {"sid": "vm:100", "state": "enabled", "comment": "030", "max_restart": 0},
            {"sid": "vm:101", "state": "ignored", "comment": "GrÃ¼Ã\x9fe\x85x"},
            {"sid": "vm:104", "state": "disabled", "comment": "no"},
            {"sid": "ct:200", "comment": "{{ 6 * 7 }}: # x"},
            {"sid": "vm:777"},
            {"sid": "vm:9000", "state": "stopped"},
        ],
        rules=[
            guest_rule("lone", "vm:100", "negative", comment="日本\nnext"),
            guest_rule("dangling", "vm:101,vm:102", "positive", disable=1),
            node_rule("null", "vm:104,vm:103", "gone:2,pve1", strict=0),
            node_rule("orphan", "vm:555", "pve1"),
        ],
    )
    for state in [odd, cluster(), *(have for have, _want in pairs(4, 15))]:
        assert planned(state, render_policy(export_policy(state), state), prune=True) == []


def rule_steps(rules, policy):
    have = cluster(resources=ALL_ENROLLED, rules=rules)
    writes = planned(have, {"rules": policy}, prune=True)
    assert not check_rules(written(have, writes).rules.values(), have.nodes)
    return [(write.action, write.name) for write in writes]


def test_a_swap_takes_three_writes():
    rules = [node_rule("zone-a", "vm:100", "pve1"), node_rule("zone-b", "vm:101", "pve2")]
    swapped = [{"name": "zone-a", "resources": 101}, {"name": "zone-b", "resources": 100}]
    assert rule_steps(rules, swapped) == [("update", f"zone-{zone}") for zone in "bab"]


def test_a_renamed_rule_goes_first_only_if_it_must():
    new = {"name": "new", "resources": "tag:db"}
    apart, home = guest_rule("old", "vm:100,vm:101", "negative"), node_rule("old", "vm:100", "pve1")
    steps = [("create", "new"), ("delete", "old")]
    assert rule_steps([apart], [{**new, "affinity": "apart"}]) == steps
    assert rule_steps([home], [{**new, "nodes": "pve1"}]) == steps[::-1]


def test_a_flip_is_one_write_and_a_new_type_two():
    rules = [guest_rule("db", "vm:100,vm:101", "negative")]
    assert rule_steps(rules, [{"name": "db", "affinity": "positive"}]) == [("update", "db")]
    retyped = [{"name": "db", "type": "node-affinity", "nodes": "pve1"}]
    assert rule_steps(rules, retyped) == [("delete", "db"), ("create", "db")]


@pytest.mark.parametrize(("node_status", "waits"), [({}, True), ({"pve1": "online"}, False)])
def test_a_negative_rule_waits_for_the_managers_first_round(node_status, waits):
    have = replace(cluster(), manager=Manager(node_status=node_status))
    rule = {"name": "db", "resources": "tag:db", "affinity": "apart"}
    assert planned(have, {"resources": ["tag:db"], "rules": [rule]})[-1].needs_manager is waits


def test_the_balancer_never_gains_scope_early():
    resources = [{"sid": "vm:100", "auto-rebalance": 0}, {"sid": "vm:101"}]
    policy = {
        "resources": [{"guests": 100, "auto_rebalance": 1}, {"guests": 101, "auto_rebalance": 0}],
        "rules": [{"name": "db", "resources": "tag:db", "affinity": "apart"}],
    }
    on = planned(cluster(resources=resources), {**policy, "crs": ON})
    assert [write.name for write in on] == ["vm:101", "db", "vm:100", "crs"]
    off = planned(cluster(resources=resources, crs=ON), {**policy, "crs": {"auto_rebalance": 0}})
    assert [write.name for write in off] == ["crs", "vm:101", "db", "vm:100"]


def test_a_pin_is_noted_before_it_is_set_and_until_it_is_lifted():
    have = cluster(resources=[{"sid": "vm:100", "auto-rebalance": 0}, {"sid": "vm:101"}])
    have = replace(have, notes=have.notes.put(Pins("100")))
    entries = [{"guests": 100, "auto_rebalance": 1}, {"guests": 101, "auto_rebalance": 0}]
    want = replace(wanted(have, {"resources": entries}), notes=have.notes.put(Pins("101")))
    first, *_pins, last = plan_writes(have, want)
    assert (first.notes.get(Pins), last.notes.get(Pins)) == (Pins("100-101"), Pins("101"))


def test_a_ring_of_rules_needs_only_one_to_make_way():
    rules = [node_rule(f"r{n}", f"vm:{100 + n}", "pve1") for n in range(5)]
    for step in (1, -1):
        passed_on = [{"name": f"r{n}", "resources": 100 + (n + step) % 5} for n in range(5)]
        assert len(rule_steps(rules, passed_on)) == 6


def test_the_part_that_an_older_release_can_do_is_feasible_and_leads_on_to_the_rest():
    nodes = {name: replace(one, version=(9, 2, 3)) for name, one in BARE.nodes.items()}
    held_back = 0
    for states in pairs(5, 100):
        have, want = (replace(state, nodes=nodes) for state in states)
        part = within_reach(have, want, plan_writes(have, want))
        writes = plan_writes(have, part)
        assert version_problems(have, writes) == []
        assert not check_rules(part.rules.values(), NODES)
        assert written(written(have, writes), plan_writes(part, want)) == want
        held_back += part != want
    assert 10 < held_back < 100
