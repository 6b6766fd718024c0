"""On random clusters with odd guests, what we call possible works in the lab."""

import random

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    DrainPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.rules import effective_rules
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import waiting
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
    read_details,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import FailoverSettings
from support.direct_lab import DirectLab
from support.maintenance import LabClock
from support.modules import open_session, run_module
from support.odd_clusters import odd_cluster

SEEDS = range(30)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(waiting, "time", clock := LabClock())
    return clock


def as_read(data):
    with DirectLab(data) as lab:
        return run_module("cluster_info", lab, gather="details")["snapshot"]


def running(lab):
    return {sid: guest.node for sid, guest in lab.cluster().guests.items() if guest.running}


def failures(lab):
    return [line for line in lab.journal() if "failed" in line]


def moves_of_a_plan(seed, clock):
    data = odd_cluster(random.Random(seed))
    plan = plan_moves(as_read(data), target=0, protect_failover=False, include_unmanaged=True)
    with DirectLab(data) as clock.lab:
        before = running(clock.lab)
        for move in plan["moves"]:
            run_module("ha_migrate", clock.lab, guest=move["sid"], node=move["target"])
        assert running(clock.lab).keys() == before.keys(), seed
        assert failures(clock.lab) == [], seed
    return len(plan["moves"])


def moves_of_a_drain(seed, clock):
    with DirectLab(odd_cluster(random.Random(seed))) as lab:
        clock.lab, session = lab, open_session(lab)
        cluster = read_cluster(session)
        here = [sid for sid, guest in cluster.guests.items() if guest.node == "pve1"]
        detailed = read_details(session, cluster, here)
        drain = DrainPlanner(detailed, "migrate_or_shutdown", FailoverSettings()).plan("pve1")
        if drain.by("stop"):
            return 0
        wanted = running(lab) | drain.moves
        for one in drain.by("shutdown"):
            guest = cluster.guests[one.sid]
            lab.post(f"/nodes/pve1/{guest.type}/{guest.vmid}/status/shutdown")
            del wanted[one.sid]
        lab.rounds(4)
        for one in drain.by("migrate"):
            run_module("ha_migrate", lab, guest=one.sid, node=one.target)
            wanted[one.sid] = one.target
        lab.rounds(2)
        lab.event("maintenance-on pve1")
        lab.rounds(12)
        assert (running(lab), failures(lab)) == (wanted, []), seed

        # A run waits for the storage before it ends maintenance.
        lab.event("storage-works pve1 nas", "maintenance-off pve1")
        lab.rounds(12)
        for one in drain.by("migrate"):
            run_module("ha_migrate", lab, guest=one.sid, node="pve1")
        # HA leaves guests that are kept together where they are.
        partners = effective_rules(cluster).partners
        away = {sid for sid in drain.moves if wanted.keys() & partners(sid)}
        wanted |= {sid: "pve1" for sid in here if sid in wanted and sid not in away}
        assert (running(lab), failures(lab)) == (wanted, []), seed
    return len(drain.moves) + len(drain.by("migrate"))


def survived_losses(seed):
    data = odd_cluster(random.Random(seed))
    losses = audit(as_read(data))["failover"]
    survived = [node for node, loss in losses.items() if loss["survived"] and loss["recovered"]]
    for node in survived:
        with DirectLab(data) as lab:
            before = running(lab)
            lab.event(f"node-down {node}")
            lab.rounds(25)
            assert before.keys() - running(lab).keys() == set(losses[node]["outside_ha"]), seed
    return len(survived)


def test_every_planned_move_is_accepted_and_works(clock):
    assert sum(moves_of_a_plan(seed, clock) for seed in SEEDS) > len(SEEDS)


def test_every_move_of_a_drain_is_accepted_and_works(clock):
    assert sum(moves_of_a_drain(seed, clock) for seed in SEEDS) > len(SEEDS)


def test_a_loss_that_is_called_survived_leaves_no_ha_guest_down():
    assert sum(map(survived_losses, SEEDS)) > len(SEEDS) / 2
