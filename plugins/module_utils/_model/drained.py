"""Nodes that `drain` has taken out of service. Their note is no claim: it outlasts every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from .cluster import Cluster
from .id_ranges import pack_ids, unpack_ids
from .notes import Entry, NodeWork, Notes

DRAIN, UNDRAIN = "drain", "undrain"


@dataclass(frozen=True)
class DrainedNode:
    """What `undrain` owes the node. The fields mean what they do in `NodeWork`."""

    since: int = 0
    residents: str = ""
    shut_down: str = ""
    migrated: str = ""
    noout: bool = False  # it is lifted with the last node that has this
    # Of the guests that stay there, what Proxmox forgets while the node is off.
    names: Mapping[str, str] = field(default_factory=dict)  # by sid
    templates: str = ""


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
    guests: dict[str, Any] = {
        name: pack_ids([*unpack_ids(getattr(owed, name)), *unpack_ids(getattr(work, name))])
        for name in ("residents", "shut_down", "migrated")
    }
    return with_drained(notes, work.node, replace(owed, **guests, noout=owed.noout or work.noout))


def with_guests_noted(cluster: Cluster, node: str) -> Notes:
    here = [guest for guest in cluster.guests.values() if guest.node == node]
    owed = replace(
        noted_drains(cluster.notes)[node],
        names={guest.sid: guest.name for guest in here if guest.name},
        templates=pack_ids(guest.vmid for guest in here if guest.template),
    )
    return with_drained(cluster.notes, node, owed)


def with_noted_names(cluster: Cluster) -> Cluster:
    """So that a policy still finds the guests of a drained node that is powered off."""
    named = {
        sid: replace(guest, name=name, template=guest.vmid in unpack_ids(owed.templates))
        for node, owed in noted_drains(cluster.notes).items()
        for sid, name in owed.names.items()
        if (guest := cluster.guests.get(sid)) and guest.node == node and guest.name is None
    }
    return replace(cluster, guests={**cluster.guests, **named}) if named else cluster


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


def kept_shut_down(have: Cluster, want: Cluster, node: str) -> list[str]:
    """The guests that the node's drain has shut down, and for which `want` has another state."""
    vmids = set(unpack_ids(noted_drains(have.notes)[node].shut_down))
    return [
        sid
        for sid in have.ha_guests() & want.resources.keys()
        if have.guests[sid].vmid in vmids and have.guests[sid].node == node
        if want.resources[sid].requested != have.resources[sid].requested
    ]


def with_shutdowns_kept(have: Cluster, want: Cluster) -> Cluster:
    """Whatever a policy says, they would start on a node that is under repair."""
    kept = {
        sid: replace(want.resources[sid], state=have.resources[sid].state)
        for node in drained_nodes(have)
        for sid in kept_shut_down(have, want, node)
    }
    return replace(want, resources={**want.resources, **kept}) if kept else want


def undrain_command(node: str) -> str:
    return f"ansible-playbook evenkeel.pve.undrain -e drain_nodes={node}"
