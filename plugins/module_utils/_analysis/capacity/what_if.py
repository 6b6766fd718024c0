"""A cluster as it would be with other nodes, other guests or more load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._model.cluster import Cluster, Guest, Node
from ..._model.errors import RefusedError
from ..._policy.document import Policy, Selection
from ..._policy.options import Options
from ..._policy.parse_selectors import read_selectors
from ..._policy.section import Mistakes
from ..._policy.selectors import select
from ..._policy.values import read_list, read_node, read_number, read_percent, tidied
from .advice import place
from .edits import with_guests, without_guests
from .enrolment import enrol, lenient
from .failover import with_ha_settled
from .new_guest import NewGuest, read_new_guests
from .node_changes import read_new_nodes, with_nodes, without_nodes

CHANGES = ("add_nodes", "remove_nodes", "add_guests", "remove_guests", "grow")
_MOST_GROWTH = 1000
_MOST_TOLD = 5


@dataclass(frozen=True)
class Changes:
    add_nodes: Sequence[tuple[Node, str]] = ()  # each with the node that it is like
    remove_nodes: Sequence[str] = ()
    add_guests: Sequence[NewGuest] = ()
    remove_guests: Sequence[str] = ()
    grow: float = 0  # percent

    @classmethod
    def read(cls, values: Mapping[str, object], cluster: Cluster, prefix: str = "") -> Changes:
        mistakes = Mistakes()
        options = Options(values, prefix, mistakes)
        changes = cls(
            options.read("add_nodes", (), read_new_nodes, cluster),
            options.read("remove_nodes", (), _nodes, cluster),
            options.read("add_guests", (), read_new_guests, cluster),
            options.read("remove_guests", (), _guests, cluster),
            options.read("grow", 0, _growth),
        )
        for one in changes.add_guests:
            if one.sid in cluster.guests and one.sid not in changes.remove_guests:
                there = cluster.label(one.sid)
                mistakes.add(f"{prefix}add_guests: {there} exists already. Choose another name.")
        if not changes.add_nodes and len(changes.remove_nodes) == len(cluster.nodes):
            mistakes.add(f"{prefix}remove_nodes: no node would be left. Keep or add one.")
        mistakes.raise_any()
        return changes


def what_if(cluster: Cluster, policy: Policy, changes: Changes) -> Cluster:
    """The policy is applied as soon as the new nodes are there, so it may name them."""
    enrolment = enrol(with_nodes(cluster, changes.add_nodes), policy, changes.add_guests)
    gone = {*changes.remove_guests, *(one.sid for one in changes.add_guests)}
    later = without_guests(enrolment.cluster, gone)
    if enrolment.pending:
        later = with_ha_settled(later)
    if changes.grow:
        later = with_guests(later, (_grown(one, changes.grow) for one in later.guests.values()))
    later = without_nodes(later, changes.remove_nodes, policy.failover)
    if changes.add_guests:
        later = _with_new_guests(later, lenient(policy), changes.add_guests)
    if changes == Changes():
        return later
    return replace(later, nodes={name: _without_history(n) for name, n in later.nodes.items()})


def _with_new_guests(cluster: Cluster, policy: Policy, guests: Sequence[NewGuest]) -> Cluster:
    """Safely where possible. The others go where they fit, and the audit tells the price."""
    advice = place(cluster, policy, guests)
    if advice.unplaced:
        advice = place(advice.cluster, policy, guests, protect_failover=False)
    if advice.unplaced:
        told = [
            f"{one['name']}: {'; '.join(list(dict.fromkeys(one['reasons'].values()))[:_MOST_TOLD])}"
            for one in advice.unplaced[:_MOST_TOLD]
        ]
        headline = f"No node can take {len(advice.unplaced)} of the new guests. Add nodes too."
        raise RefusedError("\n- ".join([headline, *told]))
    return advice.cluster


def _grown(guest: Guest, percent: float) -> Guest:
    factor = 1 + percent / 100
    return replace(
        guest,
        cpu=guest.cpu and min(1.0, guest.cpu * factor),
        maxmem=guest.maxmem and round(guest.maxmem * factor),
        mem=guest.mem and round(guest.mem * factor),
        memhost=guest.memhost and round(guest.memhost * factor),
        history=None,
    )


def _without_history(node: Node) -> Node:
    """It was recorded with other guests. Only the size of the ZFS cache still holds."""
    cache = node.zfs_cache
    return replace(node, history=None, arcsize=None if cache is None else round(cache))


def _nodes(value: object, place: str, cluster: Cluster) -> list[str]:
    return list(dict.fromkeys(read_node(name, place, cluster) for name in read_list(value, place)))


def _guests(value: object, place: str, cluster: Cluster) -> list[str]:
    mistakes = Mistakes()
    selectors = read_selectors(value, place, mistakes)
    mistakes.raise_any()
    return select(cluster, Selection(selectors, place=place))


def _growth(value: object, place: str) -> float:
    number = read_number(tidied(value).removesuffix("%"), place, _MOST_GROWTH)
    return read_percent(value, place) if number < 1 else number
