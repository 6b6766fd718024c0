"""Tune on the lab's past week, then let the lab live the next one with that setting."""

import random

import pytest

from support.clusters import GIB, enrolled, node, snapshot, vm
from support.direct_lab import DirectLab
from support.filters import load_filter
from support.modules import run_module

ROUNDS_IN_A_DAY = 8640
NOISE = {"noise": 0.5, "spikes": 3, "spike_minutes": 4, "seed": 1}
LOADS = {
    "steady": {"cycle": "steady"},
    "nightly-peak": {"cycle": "nightly", "peak": 0.95, "at": 1, "hours": 3},
    "drifting": {"cycle": "drifting", "peak": 0.95, "days": 14, "from_day": -7},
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
    cycles = [{"guests": ["tag:busy"], **LOADS[load], **NOISE}]
    return snapshot(guests, nodes, resources=enrolled(guests), lab={"load": cycles})


@pytest.mark.slow
@pytest.mark.parametrize("load", LOADS)
def test_a_noisy_week_makes_the_migrations_forecast_and_passes_the_gates(load):
    with DirectLab(lab_cluster(load)) as lab:
        history = run_module("cluster_info", lab, gather=["history"])["snapshot"]
        tuning = load_filter("tune")(history)
        assert (tuning["verdict"], round(tuning["days"])) == ("balance", 7)
        run_module("crs", lab, **tuning["recommended"])
        lab.rounds(7 * ROUNDS_IN_A_DAY)
        seen = run_module("crs_observe", lab, since="7d")["indicators"]
    expected, made = tuning["expected"], seen["balancer_moves"]
    fewest, most = expected["migrations_range"]
    print(f"{load}: {expected['migrations']} migrations forecast ({fewest} to {most}), {made} made")
    assert 0 < fewest <= made <= most
    assert seen["bounces"] == 0
    assert seen["busiest_hour"] <= expected["busiest_hour"]
