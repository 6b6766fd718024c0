"""The answer of a forecast. What takes a pass over all guests is worked out only on demand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..cluster import Cluster, Guest, Node
from .balancer import BalancerPick
from .move import Move
from .scheduler import Scheduler


@dataclass(frozen=True)
class Forecast:
    imbalance: float | None  # percent, as Proxmox reports it: 0 in basic mode
    final_imbalance: float | None
    reason: str  # why the balancer stops
    best: BalancerPick | None  # the pick that it turned down last
    migrations: Sequence[BalancerPick]  # the balancer's
    moves: Sequence[Move]  # all of HA's, in order
    _end: Scheduler = field(repr=False, compare=False)

    @property
    def unknown(self) -> Sequence[str]:
        """The nodes and guests without the figures that the mode needs: placement is a guess."""
        return self._end.unknown

    @cached_property
    def placement(self) -> Mapping[str, str | None]:
        services = self._end.services.items()
        return {sid: None if one.state == "recovery" else one.node for sid, one in services}

    @cached_property
    def recovery(self) -> list[str]:
        """The resources for which no node is found."""
        return [sid for sid, one in self._end.services.items() if one.state == "recovery"]

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes of `after`, without the cost of its guests."""
        return {
            name: _node_after(node, self._end) for name, node in self._end.cluster.nodes.items()
        }

    @cached_property
    def after(self) -> Cluster:
        end, cluster = self._end, self._end.cluster
        started = {
            sid: replace(resource, state="started")
            for sid, resource in cluster.resources.items()
            if resource.requested != "started" and sid in end.services and end.services[sid].running
        }
        return replace(
            cluster,
            nodes=self.nodes,
            guests={sid: _guest_after(guest, end) for sid, guest in cluster.guests.items()},
            resources={**cluster.resources, **started},
            manager=cluster.manager and replace(cluster.manager, services=end.services),
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "placement": dict(self.placement),
            "recovery": list(self.recovery),
            "imbalance": self.imbalance,
            "migrations": [migration.as_dict() for migration in self.migrations],
            "final_imbalance": self.final_imbalance,
            "reason": self.reason,
            "best": self.best and self.best.as_dict(),
            "moves": [asdict(move) for move in self.moves],
            "unknown": list(self.unknown),
        }


def _node_after(node: Node, end: Scheduler) -> Node:
    status, used = end.status[node.name], end.usage.measured.get(node.name)
    if status == "offline" and not node.offline:
        return replace(node, status=status, cpu=None, mem=None)
    if used is None or not node.maxcpu or status == "offline":
        return replace(node, status=status)
    return replace(node, status=status, cpu=used[0] / node.maxcpu, mem=round(used[1]))


def _guest_after(guest: Guest, end: Scheduler) -> Guest:
    service = end.services.get(guest.sid)
    node, status = guest.node, guest.status
    if service is not None:
        node = service.node
        status = {"started": "running", "stopped": "stopped"}.get(service.state, status)
    if end.status[node] == "offline" and status != "stopped":
        status = "unknown"
    same = node == guest.node and status == guest.status
    return guest if same else replace(guest, node=node, status=status)
