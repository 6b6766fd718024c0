"""Read the cluster into a Cluster: always the lists, and more when asked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..._analysis.placement.needs import device_needs, migration_network, uses_mapping
from ..._api import details, guest_config, networks
from ..._api.client import Client
from ..._api.errors import ApiError
from ..._api.metrics import read_guest_series, read_node_series
from ..._api.nodes import read_ca_fingerprint
from ..._api.state import read_guest_nodes
from ..._model.addresses import host_names
from ..._model.cluster import Cluster, Guest
from ..._model.history import History, Series
from ..._model.power import worth_asking
from ..module.session import Session
from .facilities import with_lasting_facts, with_passing_facts, with_zfs_cache
from .lists import read_lists, read_versions
from .live import with_live_states
from .parallel import Gathering

GATHER = ("health", "details", "node_history", "history")
TIMEFRAMES = ("day", "week")

T = TypeVar("T")


def read_cluster(session: Session, *gather: str) -> Cluster:
    if unknown := set(gather) - set(GATHER):
        raise ValueError(f"Cannot gather {sorted(unknown)}")
    cluster = read_lists(session, timed=bool(gather))
    if not gather:
        return cluster
    gathering = Gathering(session)
    if "health" in gather or "details" in gather:
        cluster = _with_health(gathering, with_identity(session, cluster))
    if "details" in gather:
        cluster = with_live_states(session, cluster, worth_asking(cluster))
        cluster = _with_configs(gathering, _with_hardware(gathering, cluster), cluster.guests)
        cluster = with_passing_facts(gathering, cluster, _configured(cluster, cluster.guests))
        cluster = _with_surroundings(gathering, cluster)
    if "node_history" in gather or "history" in gather:
        history = gathering.each("node history", cluster.reachable_nodes, _node_history)
        cluster = _with_nodes(cluster, history=history)
    elif "details" in gather:
        cluster = with_zfs_cache(gathering, cluster)
    if "history" in gather:
        history = _each_guest(gathering, "guest history", cluster, cluster.guests, _guest_history)
        cluster = _with_guests(cluster, "history", history)
    return _noting(gathering, cluster)


def with_identity(session: Session, cluster: Cluster) -> Cluster:
    """Part of the readings `health` and `details`."""
    with suppress(ApiError):
        identity = read_ca_fingerprint(session.client, str(session.clock.answering))
        return replace(cluster, identity=identity)
    return cluster


def read_details(session: Session, cluster: Cluster, sids: Iterable[str]) -> Cluster:
    """Add what decides whether these guests can move now, and where there is room for them."""
    gathering, sids = Gathering(session), list(sids)
    cluster = _with_configs(gathering, _with_hardware(gathering, cluster), sids)
    guests = _configured(cluster, sids)
    if any(any(device_needs(guest)) for guest in guests):
        # Any other VM may hold the device that one of these would need.
        others = (s for s, one in cluster.guests.items() if one.running and one.config is None)
        cluster = _with_guest_configs(gathering, cluster, others)
    if migration_network(cluster):
        cluster = _with_networks(gathering, cluster)
    cluster = with_zfs_cache(gathering, with_passing_facts(gathering, cluster, guests))
    return _noting(gathering, cluster)


def read_for_new_guests(session: Session, cluster: Cluster, guests: list[Guest]) -> Cluster:
    """To a reading of `details`, add what only guests that do not exist yet would need."""
    if not any(guest.config for guest in guests):
        return cluster
    gathering, guests = Gathering(session), [*_configured(cluster, cluster.guests), *guests]
    cluster = with_passing_facts(gathering, with_lasting_facts(gathering, cluster, guests), guests)
    return _noting(gathering, cluster)


def read_configs(session: Session, cluster: Cluster, sids: Iterable[str]) -> Cluster:
    gathering = Gathering(session)
    return _noting(gathering, _with_configs(gathering, cluster, sids))


def read_networks(session: Session, cluster: Cluster) -> Cluster:
    gathering = Gathering(session)
    return _noting(gathering, _with_networks(gathering, cluster))


def read_memory_details(session: Session, cluster: Cluster) -> Cluster:
    """What each node's memory in use hides: merged pages, and the ZFS cache."""
    gathering = Gathering(session)
    return _noting(gathering, with_zfs_cache(gathering, _with_processors(gathering, cluster)))


def read_hardware(session: Session, cluster: Cluster) -> Cluster:
    """For the guests whose configurations have been read."""
    gathering = Gathering(session)
    mapped = any(map(uses_mapping, cluster.guests.values()))
    read = _with_hardware if mapped else _with_processors
    return _noting(gathering, read(gathering, cluster))


def _with_health(gathering: Gathering, cluster: Cluster) -> Cluster:
    reference = str(gathering.session.clock.reference)

    def skew(client: Client, node: str) -> float:
        """By how much the node's time falls outside two readings of the reference."""
        if node == reference:
            return 0
        before, own, after = (
            details.read_clock(client, name).time for name in (reference, node, reference)
        )
        return own - min(max(own, before), after)

    cluster = read_versions(gathering.session, cluster)
    return replace(
        _with_nodes(cluster, clock_skew=gathering.each("clocks", cluster.reachable_nodes, skew)),
        qdevice=gathering.one("qdevice", details.read_qdevice),
        running_tasks=gathering.one("running tasks", details.read_running_tasks),
    )


def _with_hardware(gathering: Gathering, cluster: Cluster) -> Cluster:
    cluster = _with_processors(gathering, cluster)
    if gathering.allowed("mappings", "mappings"):
        cluster = replace(cluster, mappings=gathering.one("mappings", details.read_mappings))
    return cluster


def _with_processors(gathering: Gathering, cluster: Cluster) -> Cluster:
    hardware = gathering.each("processors", cluster.reachable_nodes, details.read_hardware)
    return _with_nodes(
        cluster,
        cpuinfo={name: one.cpuinfo for name, one in hardware.items()},
        ksm={name: one.ksm for name, one in hardware.items()},
    )


def _with_configs(gathering: Gathering, cluster: Cluster, sids: Iterable[str]) -> Cluster:
    """With the bridges, storage and replication that they refer to."""
    nodes = set(cluster.reachable_nodes)
    if gathering.allowed("networks", "bridges"):
        bridges = gathering.each("bridges", cluster.reachable_nodes, details.read_bridges)
        cluster, nodes = _with_nodes(cluster, bridges=bridges), set(bridges)
    if gathering.allowed("storage", "storage"):
        cluster = replace(cluster, storage=gathering.one("storage", details.read_storage))
    cluster = replace(cluster, replication=gathering.one("replication", details.read_replication))
    # A node that has just failed to answer would fail, slowly, for each of its guests.
    answering = [s for s in sids if s in cluster.guests and cluster.guests[s].node in nodes]
    cluster = _with_guest_configs(gathering, cluster, answering)
    guests = _configured(cluster, answering)
    if snapshotted := [guest.sid for guest in guests if (guest.config or {}).get("parent")]:
        read = guest_config.read_guest_snapshots
        snapshots = _each_guest(gathering, "guest snapshots", cluster, snapshotted, read)
        cluster = _with_guests(cluster, "snapshots", snapshots)
    return with_lasting_facts(gathering, cluster, guests)


def _with_guest_configs(gathering: Gathering, cluster: Cluster, sids: Iterable[str]) -> Cluster:
    read = guest_config.read_guest_config
    configs = _each_guest(gathering, "guest configurations", cluster, sids, read)
    return _with_guests(cluster, "config", configs)


def _configured(cluster: Cluster, sids: Iterable[str]) -> list[Guest]:
    guests = (cluster.guests.get(sid) for sid in sids)
    return [guest for guest in guests if guest and guest.config is not None]


def _with_networks(gathering: Gathering, cluster: Cluster) -> Cluster:
    if not gathering.allowed("networks", "bridges"):
        return cluster
    read = gathering.each("networks", cluster.reachable_nodes, networks.read_interfaces)
    return _with_nodes(
        cluster,
        network={name: one.rows for name, one in read.items()},
        network_pending={name: one.pending for name, one in read.items()},
    )


def _with_surroundings(gathering: Gathering, cluster: Cluster) -> Cluster:
    corosync = gathering.one("corosync", details.read_corosync) or {}
    cluster = _with_nodes(_with_networks(gathering, cluster), corosync=corosync)
    # Those whose processors were read: a silent node would fail again, slowly.
    nodes = [name for name, node in cluster.nodes.items() if node.cpuinfo is not None]
    if names := host_names(cluster):
        hosts = gathering.each("host names", nodes, partial(networks.read_hosts, names=names))
        cluster = _with_nodes(cluster, hosts=hosts)
    # Not every node need have Ceph installed, but without its storage one answer is enough.
    has_storage = any(row.get("type") in ("rbd", "cephfs") for row in cluster.storage or ())
    read_ceph = partial(networks.read_ceph_networks, nodes=nodes if has_storage else nodes[:1])
    return replace(
        cluster,
        totem=gathering.one("corosync settings", networks.read_totem),
        ceph_networks=gathering.one("Ceph's networks", read_ceph) if nodes else None,
        backup_jobs=gathering.one("backup jobs", details.read_backup_jobs),
    )


def _each_guest(
    gathering: Gathering,
    what: str,
    cluster: Cluster,
    sids: Iterable[str],
    read: Callable[[Client, Guest], T],
) -> dict[str, T]:
    nodes = set(cluster.reachable_nodes)
    chosen = (cluster.guests[sid] for sid in sids)
    guests = {guest.sid: guest for guest in chosen if guest.node in nodes and not guest.template}
    answers = gathering.each(what, guests, lambda client, sid: read(client, guests[sid]))
    if missed := [sid for sid in guests if sid not in answers]:
        # They may have migrated since the list was read.
        now_on = read_guest_nodes(gathering.session.client)
        for guest in map(guests.__getitem__, missed):
            guests[guest.sid] = replace(guest, node=now_on.get(guest.vmid, guest.node))
        answers |= gathering.each(what, missed, lambda client, sid: read(client, guests[sid]))
    return answers


def _node_history(client: Client, node: str) -> History | None:
    return _history(lambda timeframe: read_node_series(client, node, timeframe))


def _guest_history(client: Client, guest: Guest) -> History | None:
    return _history(lambda timeframe: read_guest_series(client, guest, timeframe))


def _history(read: Callable[[str], Series | None]) -> History | None:
    return {timeframe: series for timeframe in TIMEFRAMES if (series := read(timeframe))} or None


def _with_nodes(cluster: Cluster, **fields: Any) -> Cluster:
    """Each field comes as a mapping by node; a node that it lacks gets None."""
    nodes = {
        name: replace(node, **{key: values.get(name) for key, values in fields.items()})
        for name, node in cluster.nodes.items()
    }
    return replace(cluster, nodes=nodes)


def _with_guests(cluster: Cluster, key: str, values: Mapping[str, Any]) -> Cluster:
    known = {sid: replace(cluster.guests[sid], **{key: value}) for sid, value in values.items()}
    return replace(cluster, guests={**cluster.guests, **known})


def _noting(gathering: Gathering, cluster: Cluster) -> Cluster:
    return replace(cluster, unread={**cluster.unread, **gathering.unread})
