"""Guests leave a node, and are sent back, only if a migration can reach it."""

from dataclasses import replace

import pytest

from support.clusters import ct
from support.drains import drain, undrain
from support.maintenance import Failed, assert_nothing_is_left, placement

ACCEPTED = {"accept": [{"finding": "migration-network", "reason": "the tasks repair it"}]}
NO_ADDRESS = "pve2 has no address in the migration network"


@pytest.fixture
def lab(stepped_lab):
    options = {"migration": {"network": "198.18.0.0/24"}}
    return stepped_lab(ct(200, "pve2"), options=options, stride=3)


def cut_off(lab):
    """Takes pve2's address away, and returns what gives it back."""
    host = lab.simulation.world.hosts["pve2"]
    whole = host.spec
    host.spec = replace(whole, network=[row for row in whole.network if "198.18." not in str(row)])
    return lambda: setattr(host, "spec", whole)


def shutdowns(lab):
    return sum(task["type"] == "vzshutdown" for task in lab.tasks())


def test_rolling_work_empties_such_a_node_only_to_repair_it(lab, new_run):
    repair = cut_off(lab)
    with pytest.raises(Failed, match=f"could not come back, as {NO_ADDRESS}"):
        new_run(lab).roll(["pve2"], remaining_guests="migrate_or_shutdown")
    assert lab.writes() == []
    run = new_run(lab)
    run.at["work"] = repair
    run.roll(["pve2"], policy=ACCEPTED)
    assert placement(lab)["ct:200"] == ("pve2", "running")


def test_maintenance_does_not_end_when_the_work_has_cut_the_node_off(lab, new_run):
    run = new_run(lab)
    run.at["work"] = lambda: cut_off(lab)
    with pytest.raises(Failed, match="stays in maintenance") as failure:
        run.roll(["pve2"])
    assert NO_ADDRESS in str(failure.value.__context__)
    lab.rounds(10)
    assert shutdowns(lab) == 1


def test_such_a_node_can_be_drained_and_returns_once_it_is_repaired(lab, new_run):
    repair = cut_off(lab)
    drain(new_run(lab), ["pve2"])
    with pytest.raises(Failed, match=NO_ADDRESS):
        undrain(new_run(lab), ["pve2"])
    assert shutdowns(lab) == 1
    repair()
    undrain(new_run(lab), ["pve2"])
    assert placement(lab)["ct:200"] == ("pve2", "running")
    assert_nothing_is_left(lab)
