"""Nodes that `drain` has taken out of service. Their note is no claim: it outlasts every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from .cluster import Cluster
from .notes import Entry, NodeWork, Notes, pack_ids, unpack_ids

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


def with_work_kept(notes: Notes, work: NodeWork) -> Notes:
    """What the run owes its node is added to what an earlier drain of that node owes it."""
    owed = noted_drains(notes).get(work.node, DrainedNode(work.emptied or work.since))
    guests = {
        name: pack_ids([*unpack_ids(getattr(owed, name)), *unpack_ids(getattr(work, name))])
        for name in ("residents", "shut_down", "migrated")
    }
    return with_drained(
        notes, work.node, DrainedNode(owed.since, **guests, noout=owed.noout or work.noout)
    )


def drained_nodes(cluster: Cluster) -> set[str]:
    """Those that nobody need wait for. Somebody may have put one back in service by hand."""
    noted = noted_drains(cluster.notes).keys() & cluster.nodes.keys()
    in_hand = (cluster.notes.get(NodeWork) or NodeWork()).node
    out = {name for name in noted if name != in_hand and not cluster.nodes[name].online}
    return out and out - {
        cluster.guests[sid].node
        for sid in cluster.ha_guests()
        if cluster.resources[sid].requested == "started"
    }


def undrain_command(node: str) -> str:
    return f"ansible-playbook evenkeel.pve.undrain -e drain_nodes={node}"
