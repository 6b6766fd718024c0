"""Nodes that `drain` has taken out of service. Their note is no claim: it outlasts every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from .cluster import Cluster
from .notes import Entry, Notes

DRAIN, UNDRAIN = "drain", "undrain"


@dataclass(frozen=True)
class DrainedNode:
    """What `undrain` owes the node. The fields mean what they do in `NodeWork`."""

    since: int = 0
    residents: str = ""
    shut_down: str = ""
    migrated: str = ""
    noout: bool = False  # it is lifted with the last node that has this


@dataclass(frozen=True)
class Drained(Entry):
    KEY = "drained"
    nodes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def noted_drains(notes: Notes) -> dict[str, DrainedNode]:
    names = {one.name for one in fields(DrainedNode)}
    return {
        node: DrainedNode(**{key: row[key] for key in names & row.keys()})
        for node, row in (notes.get(Drained) or Drained()).nodes.items()
    }


def with_drained(notes: Notes, node: str, owed: DrainedNode) -> Notes:
    rows = {**(notes.get(Drained) or Drained()).nodes, node: asdict(owed)}
    return notes.put(Drained(dict(sorted(rows.items()))))


def without_drained(notes: Notes, node: str) -> Notes:
    rows = (notes.get(Drained) or Drained()).nodes
    left = {name: row for name, row in rows.items() if name != node}
    return notes.put(Drained(left)) if left else notes.drop(Drained)


def drained_nodes(cluster: Cluster) -> set[str]:
    """Those that nobody need wait for. Somebody may have put one back in service by hand."""
    noted = noted_drains(cluster.notes).keys() & cluster.nodes.keys()
    out = {name for name in noted if not cluster.nodes[name].online}
    return out and out - {
        cluster.guests[sid].node
        for sid in cluster.ha_guests()
        if cluster.resources[sid].requested == "started"
    }


def undrain_command(node: str) -> str:
    return f"ansible-playbook evenkeel.pve.undrain -e drain_nodes={node}"
