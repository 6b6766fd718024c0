"""Reads that only some guests make necessary. Each function takes those guests, configured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._analysis.placement.needs import cpu_type, device_needs, snippets_of
from ..._api import facilities
from ..._api.client import Client
from ..._model.cluster import Cluster, Guest
from ..._model.snapshot import split_list
from .parallel import Gathering

_CACHE_WORTH_READING = 0.05  # of a node's memory


def with_lasting_facts(gathering: Gathering, cluster: Cluster, guests: Sequence[Guest]) -> Cluster:
    """Snippets and CPU models: they decide where a guest can ever start."""
    if any(cpu_type(guest).startswith("custom-") for guest in guests):
        models = gathering.one("custom CPU models", facilities.read_cpu_models)
        cluster = replace(cluster, cpu_models=models)
    files = (f for g in guests for key in ("hookscript", "cicustom") for f in snippets_of(g, key))
    defined = {row.get("storage"): split_list(row.get("nodes")) for row in cluster.storage or ()}
    for name in sorted({file.partition(":")[0] for file in files} & defined.keys()):
        nodes = [node for node in cluster.reachable_nodes if node in (defined[name] or [node])]
        cluster = _with_entry(gathering, cluster, "snippets", name, nodes, facilities.read_snippets)
    return cluster


def with_passing_facts(gathering: Gathering, cluster: Cluster, guests: Sequence[Guest]) -> Cluster:
    """Storage, replicas and free devices: they decide where a guest can go now."""
    if guests and cluster.storage is not None:
        # A node that has just failed to answer would fail again, slowly.
        nodes = [name for name, node in cluster.nodes.items() if node.bridges is not None]
        inactive = gathering.each("storage status", nodes, facilities.read_inactive_storage)
        cluster = _with_known(cluster, "inactive_storage", inactive)
    needs = (need for guest in guests for need in device_needs(guest))
    for name in sorted({need.mapping for need in needs if need.mdev}):
        rows = (row for row in (cluster.mappings or {}).get("pci", ()) if row.get("id") == name)
        items = {item for row in rows for item in split_list(row.get("map"))}
        nodes = [node for node in cluster.reachable_nodes if f"node={node}" in items]
        read = facilities.read_free_instances
        cluster = _with_entry(gathering, cluster, "mdev", name, nodes, read)
    return _with_job_states(gathering, cluster, guests)


def with_zfs_cache(gathering: Gathering, cluster: Cluster) -> Cluster:
    """Asked only of nodes that use much more memory than their guests explain."""
    explained: Counter[str] = Counter()
    for guest in cluster.guests.values():
        explained[guest.node] += guest.memory_taken or 0
    nodes = [
        name
        for name, node in cluster.nodes.items()
        if node.mem and node.maxmem
        if node.mem + (node.ksm or 0) - explained[name] > _CACHE_WORTH_READING * node.maxmem
    ]
    sizes = gathering.each("ZFS cache", nodes, facilities.read_zfs_cache)
    return _with_known(cluster, "arcsize", sizes)


def _with_job_states(gathering: Gathering, cluster: Cluster, guests: Sequence[Guest]) -> Cluster:
    jobs = cluster.replication or ()
    replicated = {str(job.get("id")).partition("-")[0] for job in jobs}
    sources = sorted({guest.node for guest in guests if str(guest.vmid) in replicated})
    if not sources:
        return cluster
    by_node = gathering.each("replication status", sources, facilities.read_job_states)
    states = {name: state for answer in by_node.values() for name, state in answer.items()}
    return replace(cluster, replication=[{**job, **states.get(job["id"], {})} for job in jobs])


def _with_entry(
    gathering: Gathering,
    cluster: Cluster,
    key: str,
    name: str,
    nodes: Iterable[str],
    read: Callable[[Client, str, str], object],
) -> Cluster:
    """Add `name` to each node's mapping `key`."""
    answers = gathering.each(f"{key} of {name}", nodes, lambda api, node: read(api, node, name))
    merged = {
        node: {**(getattr(cluster.nodes[node], key) or {}), name: answer}
        for node, answer in answers.items()
    }
    return _with_known(cluster, key, merged)


def _with_known(cluster: Cluster, key: str, values: Mapping[str, Any]) -> Cluster:
    known = {name: replace(cluster.nodes[name], **{key: value}) for name, value in values.items()}
    return replace(cluster, nodes={**cluster.nodes, **known})
