"""Tune on the lab's past week, then let the lab live the next one with that setting."""

import random

import pytest

from support.clusters import GIB, enrolled, node, snapshot, vm
from support.filters import load_filter
from support.modules import run_module

ROUNDS_IN_A_DAY = 8640
LOADS = {
    "steady": [],
    "nightly-peak": [
        {"guests": ["tag:busy"], "cycle": "nightly", "peak": 0.95, "at": 1, "hours": 3}
    ],
    "drifting": [
        {"guests": ["tag:busy"], "cycle": "drifting", "peak": 0.95, "days": 14, "from_day": -7}
    ],
}


def lab_cluster(load, seed=1):
    """Unequal nodes and a lopsided start. The guests whose load changes share two nodes."""
    rng = random.Random(seed)
    nodes = [node("pve1", maxcpu=24, maxmem=96 * GIB), "pve2", "pve3", "pve4"]
    guests = []
    for vmid in range(100, 148):
        home = rng.choices(["pve1", "pve2", "pve3", "pve4"], [8, 3, 2, 1])[0]
        maxmem = rng.choice((1, 2, 4)) * GIB
        figures = {"maxcpu": rng.choice((2, 4)), "cpu": round(rng.uniform(0.03, 0.2), 2)}
        tags = "busy" if home in ("pve2", "pve3") and rng.random() < 0.8 else "calm"
        guests.append(vm(vmid, home, maxmem=maxmem, mem=maxmem * 3 // 4, tags=tags, **figures))
    return snapshot(guests, nodes, resources=enrolled(guests), lab={"load": LOADS[load]})


def foretold_and_made(lab):
    history = run_module("cluster_info", lab, gather=["history"])["snapshot"]
    tuning = load_filter("tune")(history)
    assert (tuning["verdict"], round(tuning["days"])) == ("balance", 7)
    run_module("crs", lab, **tuning["recommended"])
    for _day in range(7):
        lab.rounds(ROUNDS_IN_A_DAY)
    return tuning["expected"]["migrations"], sum("auto rebalance" in line for line in lab.journal())


@pytest.mark.slow
@pytest.mark.parametrize("load", LOADS)
def test_a_week_makes_about_the_migrations_foretold(load, start_lab):
    foretold, made = foretold_and_made(start_lab(lab_cluster(load)))
    print(f"{load}: {foretold} migrations foretold, {made} made")
    assert made > 0
    assert abs(made - foretold) <= (0 if load == "steady" else max(1, foretold / 5))
