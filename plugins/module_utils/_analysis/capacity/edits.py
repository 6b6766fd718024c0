"""A cluster with guests added, moved, resized or removed, and its nodes' figures to match."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from ..._model.cluster import Cluster, Guest, Service
from ..._model.load import usage_of
from ..._policy.desired_rules import without_members


def with_guests(cluster: Cluster, guests: Iterable[Guest]) -> Cluster:
    """Each is added, or takes the place of the one with its sid."""
    changed = {guest.sid: guest for guest in guests}
    former = (cluster.guests[sid] for sid in changed if sid in cluster.guests)
    later = _reloaded(cluster, former, changed.values())
    if manager := cluster.manager:
        services = dict(manager.services)
        for sid, guest in changed.items():
            if sid in services and services[sid].node != guest.node:
                services[sid] = Service(services[sid].state, guest.node, running=guest.running)
            elif sid not in cluster.guests and cluster.under_ha(sid):
                services[sid] = Service("started", guest.node, running=True)
        later = replace(later, manager=replace(manager, services=services))
    return replace(later, guests={**cluster.guests, **changed})


def without_guests(cluster: Cluster, sids: Collection[str]) -> Cluster:
    """Their resources go too, and they leave their rules."""
    gone = frozenset(sids)
    rules = (without_members(rule, gone) for rule in cluster.rules.values())
    services = {sid: one for sid, one in cluster.services.items() if sid not in gone}
    vmids = {sid.partition(":")[2] for sid in gone}
    jobs = [job for job in cluster.replication or () if str(job.get("guest")) not in vmids]
    return replace(
        _reloaded(cluster, (cluster.guests[sid] for sid in sids if sid in cluster.guests), ()),
        guests={sid: one for sid, one in cluster.guests.items() if sid not in gone},
        resources={sid: one for sid, one in cluster.resources.items() if sid not in gone},
        rules={rule.name: rule for rule in rules if rule},
        manager=cluster.manager and replace(cluster.manager, services=services),
        replication=cluster.replication and jobs,
    )


def _reloaded(cluster: Cluster, leaving: Iterable[Guest], coming: Iterable[Guest]) -> Cluster:
    cores: dict[str, float] = defaultdict(float)
    memory: dict[str, int] = defaultdict(int)
    for sign, guests in ((-1, leaving), (1, coming)):
        for guest in (one for one in guests if one.has_process):
            cores[guest.node] += sign * (usage_of(guest) or (0, 0))[0]
            memory[guest.node] += sign * (guest.memory_taken or 0)
    nodes = dict(cluster.nodes)
    for name in cores:
        node = nodes[name]
        if node.cpu is not None and node.mem is not None and node.maxcpu:
            cpu = max(0.0, node.cpu + cores[name] / node.maxcpu)
            nodes[name] = replace(node, cpu=cpu, mem=max(0, node.mem + memory[name]))
    return replace(cluster, nodes=nodes)
