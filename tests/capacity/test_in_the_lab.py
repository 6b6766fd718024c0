"""What the advice calls safe, the lab survives when each node is lost in turn."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import dump_snapshot
from support.capacity import POLICY, overfull, random_cluster, with_new
from support.direct_lab import DirectLab
from support.filters import load_filter

ROUNDS_TO_RECOVER = 20


def fatal_losses(given):
    started = {one["sid"] for one in given["resources"] if one["state"] == "started"}
    fatal = set()
    for row in given["nodes"]:
        lab = DirectLab(given)
        lab.event(f"node-down {row['node']}")
        lab.rounds(ROUNDS_TO_RECOVER)
        guests = dump_snapshot(lab.cluster())["guests"]
        running = [g for g in guests if g["status"] == "running" and g["node"] != row["node"]]
        if started - {f"vm:{g['vmid']}" for g in running} or overfull(given["nodes"], running):
            fatal.add(row["node"])
    return fatal


@pytest.mark.parametrize("seed", range(6))
def test_the_lab_survives_what_capacity_and_place_call_safe(seed):
    given = random_cluster(seed)
    answer = load_filter("capacity")(given, {"memory": "24G", "cpu": 0.25}, POLICY)
    full = given
    for name in answer["placements"]:
        full = with_new(full, name, 24)
    assert answer["count"] > 0
    assert fatal_losses(full) == set()

    sizes = {f"g{n}": gib for n, gib in enumerate((32, 6, 24, 12, 48) * 3)}
    batch = [{"name": name, "memory": f"{gib}G", "cpu": 0.25} for name, gib in sizes.items()]
    advice = load_filter("place")(given, batch, POLICY)
    for one in advice["placements"]:
        given = with_new(given, one["node"], sizes[one["name"]], vmid=one["vmid"])
    assert advice["placements"]
    assert advice["unplaced"]
    assert fatal_losses(given) == set()


def test_the_lab_does_not_survive_one_guest_more():
    given = random_cluster(0)
    answer = load_filter("capacity")(given, {"memory": "24G", "cpu": 0.25}, POLICY)
    roomy = next(name for name, why in answer["reasons"].items() if " is lost" in why)
    for name in [*answer["placements"], roomy]:
        given = with_new(given, name, 24)
    assert fatal_losses(given)
