"""Tight clusters, and a judge of safety that shares no search code with the advice."""

import copy
import random

from support.clusters import GIB, enrolled, node, sid, snapshot, stopped, vm
from support.filters import load_filter

POLICY = {"failover": {"memory_basis": "configured", "host_reserve": "2G"}}
MODES = ("basic", "static", "dynamic")


def sized(vmid, on, gib, **keys):
    return vm(vmid, on, **{"maxmem": gib * GIB, "mem": gib * GIB, "config": {}, **keys})


def cluster(guests=(), nodes=("pve1", "pve2", "pve3"), mode="static", **keys):
    return snapshot(guests, nodes, **{"resources": enrolled(guests), "crs": {"ha": mode}, **keys})


def rule(name, guests, **keys):
    kind = "node-affinity" if "nodes" in keys else "resource-affinity"
    return {"rule": name, "type": kind, "resources": ",".join(map(sid, guests)), **keys}


def random_cluster(seed, fill=0.4):
    """Unequal nodes, every kind of rule, ids of two lengths, and guests stopped or outside HA."""
    rng = random.Random(seed)
    nodes = [
        node(f"pve{n}", maxmem=rng.choice((96, 128, 192)) * GIB, maxcpu=rng.choice((16, 32)))
        for n in range(1, rng.randint(4, 5) + 1)
    ]
    guests, ids = [], iter(rng.sample(range(940, 1040), 100))
    for row in nodes:
        left = row["maxmem"] // GIB * fill * rng.uniform(0.6, 1.3)
        while left >= (size := rng.choice((4, 8, 8, 16, 24))):
            figures = {"cpu": rng.random() / 3, "mem": int(size * GIB * rng.uniform(0.5, 1))}
            guests.append(sized(next(ids), row["node"], size, maxcpu=rng.choice((2, 4)), **figures))
            left -= size
    first, second, third = ([g for g in guests if g["node"] == row["node"]] for row in nodes[:3])
    rules = [rule("apart", [*first[:1], *second[:1]], affinity="negative")]
    rules.append(rule("together", third[:2], affinity="positive"))
    rules.append(rule("near", first[1:2], nodes="pve1:2,pve2:1,pve3:1", strict=seed % 2))
    rules.append(rule("home", second[1:2], nodes="pve2"))
    idle = stopped(sized(next(ids), "pve1", 8))
    return snapshot(
        [*guests, idle, sized(next(ids), "pve2", 2)],
        nodes,
        resources=enrolled([*guests, idle]),
        rules=[one for one in rules if one["resources"]],
        crs={"ha": MODES[seed % 3]},
    )


def with_new(given, on, gib, cores=1, cpu=0.25, vmid=None):
    """One more guest under HA, by default with the next id."""
    later = copy.deepcopy(given)
    vmid = vmid or max(guest["vmid"] for guest in later["guests"]) + 1
    guest = sized(vmid, on, gib, maxcpu=cores, cpu=cpu)
    later["guests"].append(guest)
    later["resources"] += enrolled([guest])
    _carry(later, guest, 1)
    return later


def with_moves(given, moves):
    later = copy.deepcopy(given)
    for move in moves:
        for guest in (g for g in later["guests"] if sid(g) in (move["sid"], *move["with"])):
            assert guest["node"] == move["source"]
            _carry(later, guest, -1)
            guest["node"] = move["target"]
            _carry(later, guest, 1)
    return later


def is_safe(given):
    """As tests/recordings/capacity defines it."""
    audit = load_filter("audit")(given, POLICY)
    return (
        all(loss["survived"] for loss in audit["failover"].values())
        and not any(one["id"] == "rule-violated" for one in audit["findings"])
        and not overfull(given["nodes"], [g for g in given["guests"] if g["status"] == "running"])
    )


def overfull(nodes, running):
    return [
        row["node"]
        for row in nodes
        if sum(g["maxmem"] for g in running if g["node"] == row["node"]) > row["maxmem"] - 2 * GIB
    ]


def _carry(given, guest, sign):
    row = next(row for row in given["nodes"] if row["node"] == guest["node"])
    row["cpu"] += sign * guest["cpu"] * guest["maxcpu"] / row["maxcpu"]
    row["mem"] += sign * guest["mem"]
