"""Faults of the cluster that stop many moves at once, and replicas that cannot be relied on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ...._model.cluster import Cluster
from ...._model.phrases import count, duration, listing
from ...placement.facilities import Replica
from ...placement.migration_network import MigrationNetwork
from ..context import AuditContext
from ..finding import Finding, Severity, unknown
from ..replica_schedule import is_behind

_TOLD_IN_FULL = 4


def facility_findings(context: AuditContext) -> Iterator[Finding]:
    yield from _migration_network(context, context.mobility.offers.migration_network)
    yield from _inactive_storage(context)
    yield from _replicas(context)
    yield from _cloud_init(context)


def _migration_network(context: AuditContext, network: MigrationNetwork) -> Iterator[Finding]:
    remedy = (
        f"Give each node exactly one address in {network.cidr}, or change the network under"
        " Datacenter > Options > Migration Settings."
    )
    outage = "HA shuts a container down before it tries."
    data = {"network": network.cidr, "addresses": network.addresses}
    if faults := {node: why for node in network.addresses if (why := network.fault(node))}:
        message = f"{listing(faults.values())}, so every migration there fails. {outage}"
        yield Finding("migration-network", "blocker", tuple(faults), message, remedy, data)
    elif network.addresses and not network.listed:
        yield Finding(
            "migration-network",
            "warning",
            tuple(network.addresses),
            f"No node lists an address in the migration network {network.cidr}. Without one,"
            f" every migration fails. {outage}",
            f"{remedy} Accept this if an SDN fabric or a routing daemon sets the addresses.",
            data,
        )
    elif unread := [node for node in context.online if not network.is_known(node)]:
        message = f"The address of {listing(unread)} in the migration network was not read."
        yield unknown("migration-network", message, unread)


def _inactive_storage(context: AuditContext) -> Iterator[Finding]:
    for name, storage in sorted(context.mobility.offers.facilities.storage.items()):
        nodes = sorted(storage.inactive_on)
        limits = context.limits("storage-inactive") if nodes else ()
        users = [(sid, limit) for sid, limit in limits if limit.storage == name]
        if not users:
            continue
        # Where a guest lacks something else too, the finding about that says so.
        exposed = any(
            limit.refuses(node, "cold") and node in (context.mobility[sid].startable_on or nodes)
            for sid, limit in users
            if sid in context.started
            for node in context.rules.allowed(sid, nodes)
        )
        sids = sorted({sid for sid, _limit in users})
        yield Finding(
            "storage-inactive",
            "blocker" if exposed else "warning",
            (*nodes, *sids),
            f"The storage {name} is not active on {listing(nodes)}. {count(len(sids), 'guest')}"
            f" can neither start nor be moved there: {context.cluster.labels(sids)}."
            " HA does not check this.",
            "Run `pvesm status` on that node, and restore the connection. If the node is not meant"
            " to have this storage, take it out of the storage's nodes.",
            {"storage": name},
            about=tuple(nodes),
        )


def _replicas(context: AuditContext) -> Iterator[Finding]:
    cluster, facilities = context.cluster, context.mobility.offers.facilities
    told: dict[Severity, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for sid in sorted({sid for sid, _limit in context.limits("local-disk")}):
        for node, replica in facilities.replicas_of(cluster.guests[sid]).items():
            if fault := _replica_fault(cluster, replica):
                exposed = sid in context.started and context.rules.allowed(sid, [node])
                severity: Severity = "blocker" if exposed and replica.last_sync == 0 else "warning"
                told[severity][sid].append(f"to {node} {fault}")
    for severity, faults in told.items():
        lines = (f"of {cluster.label(sid)} {', and '.join(each)}" for sid, each in faults.items())
        yield Finding(
            "replica-unusable",
            severity,
            tuple(faults),
            f"The replication {listing(lines, _TOLD_IN_FULL)}. HA does not check this: a recovered"
            " guest starts with the data of the last run that succeeded, or fails without a disk.",
            "Read the job's log under the guest's Replication, remove the cause, and run the job.",
            {"faults": dict(faults)},
        )


def _replica_fault(cluster: Cluster, replica: Replica) -> str | None:
    faults, now = [], cluster.time
    if replica.last_sync == 0:
        faults.append("has never succeeded")
    elif now and replica.last_sync and is_behind(cluster, replica, now):
        faults.append(f"last succeeded {duration(now - replica.last_sync)} ago")
    if replica.failures:
        faults.append(f"has failed {count(replica.failures, 'time')} in a row")
    return listing(faults) or None


def _cloud_init(context: AuditContext) -> Iterator[Finding]:
    """Only for guests that HA could recover elsewhere."""
    groups: dict[Severity, list[str]] = defaultdict(list)
    for sid, _limit in context.limits("cloud-init"):
        allowed = context.rules.allowed(sid, context.mobility[sid].startable_on or context.online)
        if sid in context.started and len(allowed) > 1:
            prefers = len(context.rules.preferred(sid, allowed)) < len(allowed)
            retried = prefers and context.cluster.resources[sid].fails_back
            groups["warning" if retried else "info"].append(sid)
    for severity, sids in groups.items():
        yield Finding(
            "cloud-init-local",
            severity,
            tuple(sorted(sids)),
            f"{count(len(sids), 'guest')} with a cloud-init drive on local storage:"
            f" {context.cluster.labels(sids)}. A recovery leaves the old drive behind, and every"
            ' move back then fails with "already exists".'
            + (" Failback tries that move again and again." if severity == "warning" else ""),
            "Put the drive on shared storage, or delete the old one after each failover.",
        )
