"""Plans for random clusters, judged by a checker that shares no code with the planner."""

import random
from itertools import product

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.failover import (
    failover,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.planner import failover_check
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import GIB, ct, enrolled, node, sid, snapshot, stopped, vm
from support.plan_checker import World, check_plan


def random_cluster(rng, size):
    nodes = [
        node(f"pve{n}", maxcpu=rng.choice([8, 16]), maxmem=rng.choice([32, 48, 64]) * GIB)
        for n in range(1, rng.randint(3, 4) + 1)
    ]
    names = [row["node"] for row in nodes]
    guests = []
    for vmid in range(100, 100 + size):
        memory = rng.choice([1, 2, 4, 8, 12]) * GIB
        figures = {"maxmem": memory, "mem": int(memory * rng.uniform(0.4, 1)), "cpu": rng.random()}
        kind = ct if rng.random() < 0.1 else vm
        guest = kind(vmid, rng.choice([*names, names[0]]), **figures)
        guest |= {"config": {"hostpci0": "01:00"}} if kind is vm and rng.random() < 0.05 else {}
        guests.append(stopped(guest) if rng.random() < 0.1 else guest)
    one, two, three, four, five, *others = rng.sample(guests, size)
    two["node"] = one["node"]
    three["node"] = rng.choice([name for name in names if name != one["node"]])
    bound = ",".join(f"{name}:{rng.randint(1, 2)}" for name in rng.sample(names, 2))
    rules = [
        {"rule": name, "type": kind, "resources": ",".join(map(sid, members)), **keys}
        for name, kind, members, keys in [
            ("together", "resource-affinity", [one, two], {"affinity": "positive"}),
            ("apart", "resource-affinity", [two, three], {"affinity": "negative"}),
            ("bound", "node-affinity", [four, five], {"nodes": bound, "strict": rng.randint(0, 1)}),
        ]
        if rng.random() < 0.6
    ]
    managed = [one, two, three, four, five, *(guest for guest in others if rng.random() < 0.9)]
    resources = [{**row, "auto-rebalance": int(rng.random() < 0.9)} for row in enrolled(managed)]
    nodes[-1]["status"] = "maintenance" if rng.random() < 0.1 else "online"
    return snapshot(guests, nodes, crs={"ha": "dynamic"}, resources=resources, rules=rules)


def fewest_moves(cluster, target, most):
    """By trying every legal sequence; None if `most` guests are not enough."""
    world = World(cluster)
    parties = {frozenset(world.party_of(guest)) for guest in world.guests}
    levels = [set() for _cost in range(most + 1)]
    levels[0].add(tuple(world.where.items()))
    for cost, level in enumerate(levels):
        for places in level:
            world.where = dict(places)
            if world.imbalance() <= target:
                return cost
            for party, name in product(parties, world.nodes):
                if cost + len(party) <= most and not world.fault(party, name):
                    moved = {**world.where, **dict.fromkeys(party, name)}
                    levels[cost + len(party)].add(tuple(moved.items()))
    return None


@pytest.mark.parametrize("seed", range(25))
def test_a_plan_is_legal_honest_and_the_same_in_any_order_of_rows(seed):
    rng = random.Random(seed)
    cluster = random_cluster(rng, rng.randint(6, 14))
    options = {"target": rng.choice([5, 10, 20]), "max_moves": 4, "protect_failover": False}
    options["max_memory"] = rng.choice([60, 90])
    plan = plan_moves(cluster, **options)
    imbalance, moved = check_plan(cluster, plan, options["max_memory"])
    assert plan["reached"] == (imbalance <= options["target"]) != bool(plan["obstacles"])
    assert plan["migrations"] == moved <= 4
    assert imbalance < plan["imbalance"] or not moved
    assert all(move["imbalance"] > options["target"] for move in plan["moves"][:-1])
    shuffled = {key: rng.sample(cluster[key], len(cluster[key])) for key in ("nodes", "guests")}
    assert plan_moves({**cluster, **shuffled}, **options)["moves"] == plan["moves"]


@pytest.mark.parametrize("seed", range(100, 125))
def test_no_legal_plan_is_shorter(seed):
    cluster = random_cluster(random.Random(seed), 9)
    plan = plan_moves(cluster, target=15, max_moves=3, protect_failover=False)
    assert (plan["migrations"] if plan["reached"] else None) == fewest_moves(cluster, 15, 3)


@pytest.mark.parametrize("work", [failover_check._WORK, 0], ids=["small", "as if large"])
@pytest.mark.parametrize("seed", range(200, 220))
def test_no_step_makes_a_node_loss_unsurvivable(monkeypatch, seed, work):
    monkeypatch.setattr(failover_check, "_WORK", work)
    cluster = random_cluster(random.Random(seed), 14)
    plan = plan_moves(cluster, max_moves=4)
    check_plan(cluster, plan)
    nodes = [{k: v for k, v in row.items() if k not in ("cpu", "mem")} for row in cluster["nodes"]]

    def fatal(where):
        guests = [
            {**guest, "node": where.get(sid(guest), guest["node"])} for guest in cluster["guests"]
        ]
        keys = {key: cluster[key] for key in ("crs", "resources", "rules")}
        losses = failover(parse_snapshot(snapshot(guests, nodes, **keys)))
        return {name for name, loss in losses.items() if loss.survived is False}

    where, before = {}, fatal({})
    for move in plan["moves"]:
        where |= dict.fromkeys([move["sid"], *move["with"]], move["target"])
        assert fatal(where) <= before


@pytest.mark.parametrize(("seed", "fewest"), [(30, 3), (290, 2)])
def test_the_shortest_safe_plan_is_found_where_the_shortest_is_unsafe(seed, fewest):
    """`fewest` comes from trying every sequence that is legal and safe."""
    cluster = random_cluster(random.Random(seed), 11)
    plan = plan_moves(cluster, target=15, max_moves=3)
    check_plan(cluster, plan)
    assert (plan["reached"], plan["migrations"]) == (True, fewest)


def test_the_checker_refuses_each_kind_of_illegal_move():
    guests = [*(vm(vmid, "pve1") for vmid in range(100, 104)), ct(104, "pve1")]
    guests += [vm(105, "pve2"), vm(106, "pve3", mem=56 * GIB)]
    rules = [
        {"type": "resource-affinity", "affinity": "positive", "resources": "vm:100,vm:101"},
        {"type": "resource-affinity", "affinity": "negative", "resources": "vm:101,vm:105"},
        {"type": "node-affinity", "nodes": "pve1:2,pve2:1", "resources": "vm:102"},
    ]
    world = World(snapshot(guests, resources=enrolled(guests), rules=rules))
    assert world.fault({"vm:100"}, "pve2") == "splits a group"
    assert world.fault({"vm:100", "vm:101"}, "pve2") == "beside a rival"
    assert world.fault({"vm:102"}, "pve2") == "not preferred"
    assert world.fault({"vm:103"}, "pve3") == "too full"
    assert world.fault({"ct:104"}, "pve2") == "must stay"
    assert world.fault({"vm:103"}, "pve2") is None
