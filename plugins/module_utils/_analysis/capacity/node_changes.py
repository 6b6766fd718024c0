"""A cluster with nodes added or retired."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count as numbers

from ..._model.cluster import Cluster, Guest, Node, Row
from ..._model.errors import InputError, refuse_for
from ..._model.load import usage_of
from ..._model.snapshot_fields import split_list
from ..._policy.document import FailoverSettings, Policy
from ..._policy.section import Keys, Mistakes, Section
from ..._policy.values import read_count, read_items, read_list, read_node, read_text, shown
from ..placement.facilities import bridges_of
from ..placement.fit import Fit
from ..placement.reason import ON_REQUEST, ROOM, Reason, Way, clauses
from .edits import with_guests
from .failover import with_ha_settled
from .lasting_drain import plan_lasting_drains
from .new_guest import read_cores, read_memory

MOST_NEW_NODES = 64
_KEYS = Keys("name memory cores like", {"node": "name", "threads": "cores"})
_NAME = re.compile(r"[A-Za-z](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
_NUMBER_IN_WORDS = re.compile(r"(?:one|two|three|four|five|six|seven|eight|nine|ten)(?:$| )")
_FOR_THE_REST = ON_REQUEST - ROOM - {"lock", "node-offline", "keep-together"}


def read_new_nodes(value: object, place: str, cluster: Cluster) -> list[tuple[Node, str]]:
    """From a number, names or descriptions. Each comes with the node that it is like."""
    rows: Sequence[object] = read_items(value)
    if len(rows) == 1 and not isinstance(rows[0], Mapping):
        text = str(rows[0]).strip().casefold()
        if text[:1].isalpha() and not _NUMBER_IN_WORDS.match(text):
            rows = read_list(rows[0], place)
        else:
            rows = [{}] * read_count(rows[0], place, MOST_NEW_NODES)
    if len(rows) > MOST_NEW_NODES:
        raise InputError(
            f"{place}: {len(rows):,} nodes are more than the limit of {MOST_NEW_NODES}."
        )
    mistakes = Mistakes()
    described = (row if isinstance(row, Mapping) else {"name": row} for row in rows)
    sections = [Section(row, f"{place}[{n}]", _KEYS, mistakes) for n, row in enumerate(described)]
    names = [section.read("name", read_text) for section in sections]
    free, taken = _free_names(cluster, names), {name.casefold() for name in cluster.nodes}
    largest = max(sorted(cluster.nodes), key=lambda name: cluster.nodes[name].maxmem or 0)
    nodes = []
    for section, given in zip(sections, names, strict=True):
        name = given or next(free)
        if name.casefold() in taken or not _NAME.fullmatch(name):
            section.refuse(f"{shown(name)} is taken, or is no host name. Choose another.", "name")
        taken.add(name.casefold())
        like = cluster.nodes[section.read("like", read_node, cluster) or largest]
        size = section.read("cores", read_cores), section.read("memory", read_memory)
        nodes.append((_empty_node(cluster, like, name, *size), like.name))
    mistakes.raise_any()
    return nodes


def with_nodes(cluster: Cluster, nodes: Sequence[tuple[Node, str]]) -> Cluster:
    """Each gets the storage of the node that it is like. Mappings do not name it."""

    def extended(row: Row) -> Row:
        listed = split_list(row.get("nodes"))
        more = [node.name for node, like in nodes if like in listed]
        return {**row, "nodes": ",".join([*listed, *more])} if more else row

    added, manager = {node.name: node for node, _like in nodes}, cluster.manager
    if manager and manager.node_status:
        status = {**manager.node_status, **dict.fromkeys(added, "online")}
        agents = {n.name: manager.agents[like] for n, like in nodes if like in manager.agents}
        manager = replace(manager, node_status=status, agents={**manager.agents, **agents})
    return replace(
        cluster,
        nodes={**cluster.nodes, **added},
        storage=cluster.storage and [extended(row) for row in cluster.storage],
        manager=manager,
    )


def with_absent(cluster: Cluster, nodes: Iterable[Node]) -> Cluster:
    """So that a policy may name these nodes, which the cluster has lost or is yet to get."""
    names = [name for node in nodes for name in (node.name, node.ip) if name]
    return replace(cluster, absent_nodes=[*(cluster.absent_nodes or ()), *names] or None)


def without_nodes(cluster: Cluster, names: Sequence[str], settings: FailoverSettings) -> Cluster:
    """Each is drained in turn, and its stopped guests and templates are moved too."""
    names = sorted(names, key=lambda name: not cluster.nodes[name].offline)
    policy = Policy(failover=settings)
    for turn, name in enumerate(names):
        cluster = with_ha_settled(cluster)
        homeless: dict[str, str] = {}
        if not cluster.nodes[name].offline:
            drain = next(plan_lasting_drains(cluster, names[turn:], "migrate", policy, False))
            moves = {**drain.moves, **{one.sid: one.target for one in drain.holdouts}}
            homeless = {one.sid: one.reason for one in drain.holdouts if not one.target}
            moved = (replace(cluster.guests[sid], node=to) for sid, to in moves.items() if to)
            cluster = with_guests(cluster, moved)
        cluster = _without_the_rest(cluster, name, names, settings, homeless)
        refuse_for(
            [f"{cluster.label(sid)}: {why}" for sid, why in sorted(homeless.items())],
            f"Without {name}, these guests have no node. Remove them too, or add a node:",
        )
        cluster = _forgetting(cluster, name)
    return cluster


def _without_the_rest(
    cluster: Cluster,
    name: str,
    leaving: Collection[str],
    settings: FailoverSettings,
    homeless: dict[str, str],
) -> Cluster:
    """Those that do not run there. Adds to `homeless` the ones that no node takes."""
    fit = Fit(cluster, settings)
    way: Way = "cold" if cluster.nodes[name].offline else "restart"
    others = [one for one, node in cluster.nodes.items() if node.online and one not in leaving]
    others.sort(key=lambda node: -(fit.memory.room(node) or 0))
    for guest in [one for one in cluster.guests.values() if one.node == name]:
        if guest.sid in homeless:
            continue
        against: list[Reason] = []
        for node in others:
            reasons = fit.judge([guest], node, way, codes=_FOR_THE_REST).reasons
            if not reasons:
                fit = fit.on(with_guests(fit.cluster, [replace(guest, node=node)]))
                break
            against += reasons
        else:
            homeless[guest.sid] = clauses(against) or "no other node is online"
    return fit.cluster


def _forgetting(cluster: Cluster, name: str) -> Cluster:
    rules = {}
    for rule in cluster.rules.values():
        nodes = {node: rank for node, rank in rule.nodes.items() if node != name}
        if nodes or not rule.nodes:
            rules[rule.name] = replace(rule, nodes=nodes)
    if manager := cluster.manager:
        manager = replace(
            manager,
            master=min(cluster.nodes.keys() - {name}) if manager.master == name else manager.master,
            node_status={node: one for node, one in manager.node_status.items() if node != name},
            agents={node: one for node, one in manager.agents.items() if node != name},
            services={
                sid: replace(one, maintenance_node=None) if one.maintenance_node == name else one
                for sid, one in manager.services.items()
            },
        )
    jobs = [j for j in cluster.replication or () if name not in (j.get("source"), j.get("target"))]
    return replace(
        with_absent(cluster, [cluster.nodes[name]]),
        nodes={one: node for one, node in cluster.nodes.items() if one != name},
        rules=rules,
        manager=manager,
        replication=cluster.replication and jobs,
    )


def _free_names(cluster: Cluster, given: Collection[str | None]) -> Iterator[str]:
    stem = max(cluster.nodes).rstrip("0123456789")
    names = (f"{stem}{number}" for number in numbers(len(cluster.nodes) + 1))
    return (name for name in names if name not in cluster.nodes and name not in given)


def _empty_node(
    cluster: Cluster, like: Node, name: str, cores: int | None, memory: int | None
) -> Node:
    """It uses for itself what the other node uses beside its guests."""
    guests: list[Guest] = [g for g in cluster.guests.values() if g.node == like.name and g.running]
    busy = (usage_of(like) or (0, 0))[0] - sum((usage_of(one) or (0, 0))[0] for one in guests)
    used = (like.mem or 0) - (like.zfs_cache or 0) - sum(one.memory_taken or 0 for one in guests)
    threads, bridges = cores or like.maxcpu, bridges_of(like)
    return Node(
        name,
        maxcpu=threads,
        maxmem=memory or like.maxmem,
        cpu=min(1.0, max(0.0, busy) / (threads or 1)),
        mem=max(0, round(used)),
        version=like.version,
        cpuinfo=like.cpuinfo,
        bridges=None if bridges is None else sorted(bridges),
        snippets=like.snippets,
        storage_free=like.storage_free,
    )
