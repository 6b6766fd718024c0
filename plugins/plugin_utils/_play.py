"""Who does what in the user's play. A role can be put in any play, so each is judged first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..module_utils._model.addresses import CONTROLLER
from ..module_utils._model.errors import InputError
from ..module_utils._model.phrases import listing
from ..module_utils._policy.values import nearest

LOCKSTEP = ("linear", "debug", "mitogen_linear")


@dataclass(frozen=True)
class Play:
    host: str  # the one that asks
    patterns: Sequence[str]  # as written under `hosts`
    written: Sequence[str]  # whom they match, before --limit
    hosts: Sequence[str]  # after --limit
    alive: Sequence[str]  # those of this batch that have not failed
    strategy: str
    serial: bool  # whether it splits the hosts into batches
    clusters: Sequence[str]  # the group evenkeel_clusters
    group: str  # the name of the nodes' group
    nodes: Mapping[str, str]  # its hosts: their Proxmox names
    within_limit: Sequence[str]  # those of them that --limit lets through
    apis: int  # how many different `evenkeel_api` the hosts have

    @property
    def is_fleet(self) -> bool:
        return any(host in self.clusters for host in self.hosts)


@dataclass(frozen=True)
class Member:
    node: str
    host: str
    worker: str  # the play's host that runs the user's tasks for it


def window_workers(play: Play) -> list[str]:
    """localhost does the work only in a play that names nobody else."""
    _check(play)
    if play.is_fleet:
        return [play.host]
    if all(pattern in CONTROLLER for pattern in play.patterns):
        return list(play.alive)
    workers = [host for host in play.alive if host not in CONTROLLER]
    if not workers:
        raise InputError(
            f"The play is for {listing(play.patterns)}, but only localhost is left in it, and"
            " tasks meant for other hosts must not run there. Check the inventory and --limit."
        )
    return workers


def rolling_members(play: Play, named: Sequence[str]) -> list[Member]:
    """A play with nodes in it works on those. Any other delegates to the group."""
    _check(play)
    if not play.nodes:
        raise InputError(
            f"This needs a shell on the nodes, but the inventory has no group {play.group!r} with"
            " hosts in it. List the nodes there, or name their group in evenkeel_nodes."
        )
    in_play = not play.is_fleet and any(host in play.nodes for host in play.written)
    offered = [h for h in play.nodes if h in play.hosts] if in_play else play.within_limit
    hosts = _choose(play, offered if in_play or offered else list(play.nodes), named)
    if lost := [host for host in hosts if in_play and host not in play.alive]:
        raise InputError(f"{listing(lost)} failed earlier in the play, so no node was touched.")
    members = [Member(play.nodes[host], host, host if in_play else play.host) for host in hosts]
    for node in {member.node for member in members}:
        if len(twins := [member.host for member in members if member.node == node]) > 1:
            raise InputError(
                f"{listing(twins)} both stand for the node {node}. Give each cluster a group of"
                " its own, or set evenkeel_node_name."
            )
    return members


def _choose(play: Play, offered: Sequence[str], named: Sequence[str]) -> Sequence[str]:
    if not offered:
        raise InputError(f"--limit leaves no host of the group {play.group!r} in the play.")
    if not named or list(named) == ["all"]:
        return offered
    spellings = {name.casefold(): host for host in offered for name in (play.nodes[host], host)}
    if unknown := [name for name in named if name.casefold() not in spellings]:
        raise InputError(
            f"The node {name!r} is not among the hosts of {play.group!r} that this play and"
            f" --limit cover: {listing(offered, 32)}.{nearest(name, offered)}"
            for name in unknown
        )
    return list(dict.fromkeys(spellings[name.casefold()] for name in named))


def _check(play: Play) -> None:
    if play.is_fleet:
        if others := [host for host in play.hosts if host not in play.clusters]:
            raise InputError(
                f"The play mixes hosts of evenkeel_clusters with {listing(others)}. Run it on the"
                " clusters, or on the nodes of one cluster."
            )
    elif play.serial:
        raise InputError(
            "Remove `serial` from the play. A window spans all its hosts, and rolling maintenance"
            " takes one node at a time by itself."
        )
    elif play.apis > 1:
        raise InputError(
            "The hosts of the play have different values of evenkeel_api. Run it on one cluster"
            " at a time, or on the group evenkeel_clusters."
        )
    elif len(play.hosts) > 1 and play.strategy.rpartition(".")[2] not in LOCKSTEP:
        raise InputError(
            f"With the strategy {play.strategy}, a host could begin before the cluster is ready."
            " Use the strategy linear."
        )
