"""Random feasible pairs of states through the lab, with and without a fault at each write."""

import random

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.rules import check_rules
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import (
    parse_rule,
    parse_snapshot,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.export import export_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.writes import stored_fields
from support.clusters import snapshot, vm
from support.modules import run_module

NODES = ["pve1", "pve2", "pve3", "pve4"]
GUESTS = [vm(100 + n, NODES[n % 4]) for n in range(7)]
PASSING_FAULTS = ["lock-timeout", "595", "596", "drop", "596 after", "drop after"]


def random_state(chance):
    sids = [f"vm:{guest['vmid']}" for guest in chance.sample(GUESTS, chance.randint(5, 7))]
    resources = [
        {"sid": sid, "state": "started", "comment": chance.choice(["café", "plain"])}
        | {"auto-rebalance": chance.randint(0, 1), "failback": chance.randint(0, 1)}
        for sid in sids
    ]
    rules = {}
    for name in chance.choices(["ra", "rb", "rc", "rd", "re"], k=12):
        tried = {**rules, name: random_rule(chance, name, sids)}
        if not check_rules([parse_rule(row) for row in tried.values()], NODES):
            rules = tried
    crs = {"ha": chance.choice(["basic", "static", "dynamic"])}
    return snapshot(GUESTS, NODES, crs=crs, resources=resources, rules=list(rules.values()))


def random_rule(chance, name, sids):
    rule = {"rule": name, "affinity": chance.choice(["positive", "negative"])}
    rule |= {"disable": chance.random() < 0.15, "comment": chance.choice(["日本 5%", "plain"])}
    if chance.random() < 0.5:
        members = chance.sample(sids, chance.randint(2, 3))
        return rule | {"type": "resource-affinity", "resources": ",".join(members)}
    ranks = [0, 0, 0, 2] if rule["affinity"] == "positive" else [0]
    nodes = (f"{n}:{chance.choice(ranks)}" for n in chance.sample(NODES, chance.randint(1, 3)))
    members = chance.sample(sids, chance.randint(1, 3))
    rule |= {"type": "node-affinity", "strict": chance.randint(0, 1)}
    return rule | {"resources": ",".join(members), "nodes": ",".join(nodes)}


def pair(seed):
    chance = random.Random(seed)
    return random_state(chance), export_policy(parse_snapshot(random_state(chance)))


def apply(lab, policy, **options):
    return run_module("ha_policy", lab, policy=policy, prune=True, **options)


def stored(cluster):
    return {
        **{("resource", sid): stored_fields(one) for sid, one in cluster.resources.items()},
        **{("rule", name): stored_fields(one) for name, one in cluster.rules.items()},
        ("options", "crs"): dict(cluster.crs.stored),
    }


def check_report(before, result, after):
    """Replaying the reported writes over the old state gives exactly what stands."""
    for write in result["writes"]:
        key = (write["kind"], write["name"])
        assert before.get(key, {}) == write["before"]
        before = {**before, key: write["after"]}
    assert {k: v for k, v in before.items() if v} == {k: v for k, v in after.items() if v}


@pytest.mark.parametrize("seed", range(15))
def test_one_run_gets_there(start_lab, seed):
    start, policy = pair(seed)
    lab = start_lab(start)
    before = stored(lab.cluster())
    result = apply(lab, policy)
    assert export_policy(lab.cluster()) == policy
    check_report(before, result, stored(lab.cluster()))
    assert not apply(lab, policy)["changed"]
    assert {write["status"] for write in lab.writes()} <= {200}
    assert len(lab.changes()) == len(result["writes"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_fault_at_each_write_in_turn(start_lab, seed):
    start, policy = pair(seed)
    lab = start_lab(start)
    first = export_policy(lab.cluster())
    for turn in range(1, 100):
        before = stored(lab.cluster())
        planned = apply(lab, policy, check=True)["writes"]
        if turn > len(planned):
            break
        lab.event(f"fault refuse write={turn}")
        result = apply(lab, policy, fails=True)
        assert result["failed_write"]["summary"] == planned[turn - 1]["summary"]
        assert result["not_put_back"] == []
        check_report(before, result, stored(lab.cluster()))
        check_nothing_is_half_done(before, policy, lab.cluster())

        apply(lab, policy)
        assert export_policy(lab.cluster()) == policy

        before = stored(lab.cluster())
        lab.event(f"fault {PASSING_FAULTS[(seed + turn) % len(PASSING_FAULTS)]} write={turn}")
        check_report(before, apply(lab, first), stored(lab.cluster()))
        lab.event("faults-end")
        assert export_policy(lab.cluster()) == first
    assert turn > 5


def check_nothing_is_half_done(before, policy, cluster):
    """Each rule is as it was or as it is wanted; none is left taken down."""
    wanted = {rule["name"]: rule for rule in policy["rules"]}
    exported = {rule["name"]: rule for rule in export_policy(cluster).get("rules", [])}
    for name in {*wanted, *cluster.rules}:
        as_it_was = stored_fields(cluster.rules.get(name)) == before.get(("rule", name), {})
        assert as_it_was or exported.get(name) == wanted.get(name), name
        assert as_it_was or cluster.rules[name].enabled == wanted[name]["enabled"]
