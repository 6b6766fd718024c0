"""Is HA sound?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...._model.cluster import BALANCER_RELEASE, MANAGER_STALE_SECONDS, Cluster, Manager
from ...._model.drained import drained_nodes, noted_drains, undrain_command
from ...._model.load import size_of, usage_of
from ...._model.notes import ARM, RECOVER, maintenance_command
from ...._model.phrases import any_one_of, count, dotted, duration, listing
from ...capacity.failover import unmeasured_nodes
from ...capacity.quorum import keeps_quorum, node_votes, qdevice_connected
from ..finding import Finding, unknown

AGENT_STALE_SECONDS = 60
SKEW_WARNING_SECONDS = 2
SKEW_BLOCKER_SECONDS = 30  # from here on a live manager's timestamp looks stale


def health_findings(cluster: Cluster, *, qdevice_declared: bool = False) -> list[Finding]:
    """Judge the cluster as it is, not as a policy would make it."""
    votes = partial(_votes, qdevice_declared=qdevice_declared)
    checks = (_versions, _quorum, votes, _absent_nodes, _drained, _stack, _clocks, _metrics)
    return [finding for check in checks for finding in check(cluster)]


def _versions(cluster: Cluster) -> Iterator[Finding]:
    versions = {name: node.version for name, node in sorted(cluster.nodes.items())}
    old = {name: dotted(one) for name, one in versions.items() if one and one < BALANCER_RELEASE}
    if old:
        yield Finding(
            "version-too-old",
            "blocker",
            tuple(old),
            f"The balancer needs Proxmox VE {dotted(BALANCER_RELEASE)} on every node, since any"
            f" can become the HA master: {listing(f'{n} runs {v}' for n, v in old.items())}.",
            "Upgrade first: `ansible-playbook evenkeel.pve.upgrade` does so from 9.0 or 9.1.",
            {"versions": old},
        )
    if unread := [name for name, version in versions.items() if not version]:
        yield unknown("version-too-old", f"The version of {listing(unread)} is unknown.", unread)


def _quorum(cluster: Cluster) -> Iterator[Finding]:
    quorate = keeps_quorum(cluster, ()) if cluster.quorate is None else cluster.quorate
    down = _with_status(cluster, "offline")
    seen = f"{len(cluster.nodes) - len(down)} of {count(len(cluster.nodes), 'node')} are up"
    if quorate is None:
        yield unknown("no-quorum", f"{seen}, and whether a QDevice votes is unknown.", down)
    elif not quorate:
        yield Finding(
            "no-quorum",
            "blocker",
            tuple(down or sorted(cluster.nodes)),
            f"The cluster has no quorum ({seen}): HA recovers nothing, no setting can be"
            " changed, and what the API reports may be out of date.",
            "Bring the missing nodes or their corosync links back; `pvecm status` shows the votes.",
            {"nodes": len(cluster.nodes), "offline": len(down)},
        )


def _votes(cluster: Cluster, qdevice_declared: bool) -> Iterator[Finding]:
    """Judged with every node up: one that is down has its own finding."""
    votes = {name: node_votes(node) for name, node in sorted(cluster.nodes.items())}
    total = sum(votes.values())
    qdevice = cluster.qdevice or {}
    nodes = {name: replace(node, status="online") for name, node in cluster.nodes.items()}
    whole = replace(cluster, nodes=nodes, qdevice=qdevice)
    vital = [name for name in votes if not keeps_quorum(whole, [name])]
    if not vital:
        yield from _votes_without_drained(whole, cluster)
        return
    unread = replace(whole, qdevice=cluster.qdevice)
    if qdevice_declared and all(keeps_quorum(unread, [name]) is None for name in vital):
        message = (
            f"With {count(total, 'vote')}, quorum after the loss of a node depends on the QDevice"
            " that the policy names, and its state was not read."
        )
        yield unknown("too-few-nodes", message, vital)
        return
    helper = "no QDevice in the snapshot" if cluster.qdevice is None else "no QDevice"
    if qdevice:
        helper = "a QDevice" if qdevice_connected(cluster) else "a QDevice that is not connected"
    yield Finding(
        "too-few-nodes",
        "blocker",
        tuple(vital),
        f"With {count(len(votes), 'node')}, {count(total, 'vote')} and {helper}, the loss of"
        f" {' or '.join(vital)} ends the quorum: any survivor fences itself and recovers nothing.",
        "Run three nodes with one vote each, or two and a QDevice (`pvecm qdevice setup`).",
        {"votes": votes, "qdevice": bool(qdevice)},
    )


def _votes_without_drained(whole: Cluster, cluster: Cluster) -> Iterator[Finding]:
    """A drained node may be off for days, and its own finding is only a note."""
    off = sorted(name for name in drained_nodes(cluster) if cluster.nodes[name].offline)
    whole, others = replace(whole, qdevice=cluster.qdevice), sorted(cluster.nodes.keys() - off)
    if vital := [name for name in others if keeps_quorum(whole, [name, *off]) is False]:
        yield Finding(
            "too-few-nodes",
            "blocker",
            tuple(vital),
            f"With {listing(off)} drained and off, the loss of {any_one_of(vital)} ends the quorum:"
            " any survivor fences itself and recovers nothing.",
            f"Power {listing(off)} on. A node in maintenance mode votes, and takes no guest.",
            {"drained": off},
        )


def _absent_nodes(cluster: Cluster) -> Iterator[Finding]:
    drained = drained_nodes(cluster)
    if down := [name for name in _with_status(cluster, "offline") if name not in drained]:
        yield Finding(
            "node-offline",
            "blocker",
            tuple(down),
            f"Offline: {listing(down)} ({len(down)} of {count(len(cluster.nodes), 'node')})."
            " The audit counts no capacity there.",
            "Bring the node back, or remove it from the cluster with `pvecm delnode`.",
            {"nodes": len(cluster.nodes), "offline": len(down)},
        )
    if resting := [name for name in _with_status(cluster, "maintenance") if name not in drained]:
        yield Finding(
            "node-in-maintenance",
            "blocker",
            tuple(resting),
            f"In maintenance mode: {listing(resting)} ({len(resting)} of"
            f" {count(len(cluster.nodes), 'node')}). Such a node reads as online and looks empty,"
            " but takes no guest, so the audit counts no capacity there.",
            f"When the work is done, run `{maintenance_command('disable', resting[0])}` on any"
            f" node, or `{RECOVER}` if a playbook left it so.",
            {"nodes": len(cluster.nodes), "maintenance": len(resting)},
        )


def _drained(cluster: Cluster) -> Iterator[Finding]:
    if nodes := sorted(drained_nodes(cluster)):
        since = {name: noted_drains(cluster.notes)[name].since for name in nodes}

        def told(name: str) -> str:
            age = cluster.time - since[name] if cluster.time and since[name] else 0
            state = "off" if cluster.nodes[name].offline else "in maintenance mode"
            return f"{name} ({state}{f', drained {duration(age)} ago' if age > 0 else ''})"

        yield Finding(
            "node-drained",
            "info",
            tuple(nodes),
            f"Out of service on purpose: {listing(map(told, nodes))}. The audit counts no"
            " capacity there.",
            "When the work is done, or the node has been removed, run"
            f" `{undrain_command(','.join(nodes))}`.",
            {"since": since},
        )


def _with_status(cluster: Cluster, status: str) -> list[str]:
    return sorted(name for name, node in cluster.nodes.items() if node.status == status)


def _stack(cluster: Cluster) -> Iterator[Finding]:
    manager = cluster.manager
    managed = [sid for sid, resource in cluster.resources.items() if resource.managed]
    if manager is None:
        unread = "The HA manager's status was not read, so it is unknown whether"
        yield unknown("ha-manager-stale", f"{unread} it runs and which nodes it has drained.")
        yield unknown("ha-disarmed", f"{unread} HA is armed.")
        if managed:
            yield unknown("resource-in-error", f"{unread} a resource has failed.")
        return
    # With nothing to manage, the manager never starts or goes idle.
    if managed:
        yield from _stale_manager(cluster, manager, len(managed))
    if manager.disarmed:
        yield Finding(
            "ha-disarmed",
            "blocker",
            tuple(sorted(cluster.nodes)),
            f"HA is {manager.armed_state} (resource mode {manager.resource_mode}): it recovers"
            f" and balances none of its {count(len(managed), 'resource')} until it is armed.",
            f"When the work that needed it is done, run `{ARM}`.",
            {"state": manager.armed_state, "resource_mode": manager.resource_mode},
        )
    if failed := sorted(sid for sid, one in manager.services.items() if one.state == "error"):
        yield Finding(
            "resource-in-error",
            "blocker",
            tuple(failed),
            f"HA has given up on {cluster.labels(failed)}: in the state error a resource is"
            " neither recovered nor moved, and Proxmox refuses changes to it.",
            f"Run `ha-manager set {failed[0]} --state disabled`, fix what kept the guest from"
            " starting, then set it to started.",
            {"resources": len(failed)},
        )


def _stale_manager(cluster: Cluster, manager: Manager, resources: int) -> Iterator[Finding]:
    def stale(nodes: list[str], message: str, service: str, age: int | None) -> Finding:
        remedy = f"Look at `systemctl status {service}` and its journal on {listing(nodes)}."
        return Finding("ha-manager-stale", "blocker", tuple(nodes), message, remedy, {"age": age})

    if manager.master is None:
        message = f"HA has {count(resources, 'resource')} but no master, so none is protected."
        yield stale(sorted(cluster.nodes), message, "pve-ha-crm", None)
        return
    if cluster.time is None or manager.timestamp is None:
        yield unknown("ha-manager-stale", "The age of the HA manager's status is unknown.")
        return
    if (age := cluster.time - manager.timestamp) > MANAGER_STALE_SECONDS:
        message = (
            f"The HA master on {manager.master} last wrote its status {duration(age)} ago; a live"
            " one does so every 10 s. Nothing is recovered or balanced meanwhile."
        )
        yield stale([manager.master], message, "pve-ha-crm", age)
        return
    hosts = {one.node for one in manager.services.values()} - {*_with_status(cluster, "offline")}
    silent = {
        name: cluster.time - agent.timestamp
        for name, agent in sorted(manager.agents.items())
        if name in hosts and agent.timestamp
        if cluster.time - agent.timestamp > AGENT_STALE_SECONDS
    }
    if silent:
        message = (
            f"The HA agent on {listing(silent)} has been silent for"
            f" {duration(max(silent.values()))}, so it starts and moves no guest."
        )
        yield stale(list(silent), message, "pve-ha-lrm", max(silent.values()))


def _clocks(cluster: Cluster) -> Iterator[Finding]:
    skews = {n: one.clock_skew for n, one in sorted(cluster.nodes.items()) if not one.offline}
    off = {name: skew for name, skew in skews.items() if skew and abs(skew) > SKEW_WARNING_SECONDS}
    if off:
        gaps = (f"{name} by {duration(abs(skew))}" for name, skew in off.items())
        yield Finding(
            "clock-skew",
            "blocker" if max(map(abs, off.values())) >= SKEW_BLOCKER_SECONDS else "warning",
            tuple(off),
            f"The nodes' clocks differ: {listing(gaps)}. HA status, logins and the record of load"
            " all depend on the time.",
            "Give every node the same time source, and check it with `chronyc tracking`.",
            {"seconds": off},
        )
    if unread := [name for name, skew in skews.items() if skew is None]:
        yield unknown("clock-skew", f"The clock of {listing(unread)} was not read.", unread)


def _metrics(cluster: Cluster) -> Iterator[Finding]:
    if nodes := unmeasured_nodes(cluster):
        yield Finding(
            "metrics-missing",
            "blocker",
            tuple(nodes),
            f"Proxmox reports no load for {listing(nodes)}. While a node lacks figures, the HA"
            " manager falls back to counting guests and balances nothing.",
            "Just after a boot, wait a minute. Otherwise check `systemctl status pvestatd` there,"
            " and that the token has Sys.Audit on the node.",
            {"nodes": len(nodes)},
        )
    guests = sorted(
        sid
        for sid, guest in cluster.guests.items()
        if guest.running and (size_of(guest) is None or usage_of(guest) is None)
    )
    if guests:
        message = f"The size or load of {cluster.labels(guests)} is unknown."
        yield unknown("metrics-missing", message, guests)
