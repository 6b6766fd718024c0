"""What the loss of each node leads to, by Proxmox's own placement, which never checks memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._model.cluster import Cluster, Guest
from ..._model.load import capacity_of, occupies_node, usage_of
from ..._model.scheduler.forecast import Forecast, forecast, lose_each
from ..._policy.document import FailoverSettings
from ..placement.fit import Fit
from ..placement.memory import MemoryUse
from ..placement.mobility import Mobilities
from ..placement.reason import Reason
from .drain_time import Evacuation, evacuation
from .quorum import keeps_quorum


@dataclass(frozen=True)
class Loss:
    node: str
    quorum: bool | None = True  # without it HA recovers nothing
    recovered: Mapping[str, str] = field(default_factory=dict)  # sid: its new node
    stranded: Sequence[str] = ()  # the rules leave them no node
    refused: Mapping[str, Sequence[Reason]] = field(default_factory=dict)  # why they cannot start
    in_doubt: Mapping[str, Sequence[Reason]] = field(default_factory=dict)  # why they might not
    overfull: Mapping[str, MemoryUse] = field(default_factory=dict)  # by node
    memory: Mapping[str, MemoryUse] = field(default_factory=dict)  # of each node that gains guests
    outside_ha: Sequence[str] = ()  # they die with the node and stay down
    unmeasured: Sequence[str] = ()  # nodes and guests without the figures to judge by
    evacuation: Evacuation | None = None

    @property
    def unstartable(self) -> list[str]:
        """Recovered onto a node that lacks something they need."""
        return list(self.refused)

    @property
    def survived(self) -> bool | None:
        """Whether every started HA guest runs again. None when that cannot be told."""
        if self.quorum is False or self.stranded or self.refused or self.overfull:
            return False
        return None if self.quorum is None or self.unmeasured or self.in_doubt else True

    @property
    def harm(self) -> tuple[bool, int, int]:
        """To rank losses: no quorum, then the guests that stay down, then the memory lacking."""
        short = sum(use.short for use in self.overfull.values())
        return self.quorum is False, len(self.stranded) + len(self.refused), short

    def as_dict(self) -> dict[str, Any]:
        return {
            "node": self.node,
            "survived": self.survived,
            "quorum": self.quorum,
            "recovered": dict(self.recovered),
            "stranded": list(self.stranded),
            "unstartable": list(self.unstartable),
            "in_doubt": list(self.in_doubt),
            "overfull": list(self.overfull),
            "memory": {node: use.as_dict() for node, use in self.memory.items()},
            "outside_ha": list(self.outside_ha),
            "unmeasured": list(self.unmeasured),
            "evacuation": self.evacuation and asdict(self.evacuation),
        }


def failover(
    cluster: Cluster, settings: FailoverSettings | None = None, mobilities: Mobilities | None = None
) -> dict[str, Loss]:
    """By node, for each one that is not down already."""
    cluster = with_ha_settled(cluster)
    judge = _Judge(cluster, settings, mobilities)
    outcomes = {} if judge.unmeasured_nodes else lose_each(cluster)
    return {
        name: judge.loss(name, [name], outcomes.get(name))
        for name, node in sorted(cluster.nodes.items())
        if not node.offline
    }


def loss_of(
    cluster: Cluster, nodes: Collection[str], settings: FailoverSettings | None = None
) -> Loss:
    """Of several nodes at once."""
    cluster = with_ha_settled(cluster)
    judge, lost = _Judge(cluster, settings, None), sorted(nodes)
    outcome = None if judge.unmeasured_nodes else forecast(cluster, lose=lost, balancer=False)
    return judge.loss(", ".join(lost), lost, outcome)


def with_ha_settled(cluster: Cluster) -> Cluster:
    """With the moves made that HA owes its rules already: they are not the loss's doing."""
    enforcement = forecast(cluster, balancer=False)
    return enforcement.after if enforcement.moves else cluster


class _Judge:
    """Holds what the losses of one cluster share."""

    def __init__(
        self, cluster: Cluster, settings: FailoverSettings | None, mobilities: Mobilities | None
    ) -> None:
        self._cluster = cluster
        self._fit = Fit(cluster, settings, mobilities=mobilities)
        self._residents: dict[str, list[Guest]] = defaultdict(list)
        for guest in cluster.guests.values():
            if not guest.template and occupies_node(cluster, guest):
                self._residents[guest.node].append(guest)
        self.unmeasured_nodes = unmeasured_nodes(cluster)

    def loss(self, name: str, nodes: Sequence[str], outcome: Forecast | None) -> Loss:
        """Judge the forecast of losing `nodes` together; None if there is none to be had."""
        cluster = self._cluster
        residents = [guest for node in nodes for guest in self._residents[node]]
        protected = {guest.sid for guest in residents if cluster.under_ha(guest.sid)}
        moves = {} if outcome is None else {move.sid: move.target for move in outcome.moves}
        arrivals = {
            sid: target
            for sid, target in moves.items()
            if sid in cluster.guests and occupies_node(cluster, cluster.guests[sid])
        }
        recovered = {sid: node for sid, node in arrivals.items() if sid in protected}
        judged = self._fit.arrivals(arrivals, recovered=protected)
        memory, unmeasured = judged.memory, judged.unmeasured
        if protected:
            guessed = outcome.unknown if outcome else self.unmeasured_nodes
            unmeasured = sorted({*unmeasured, *guessed})
        return Loss(
            name,
            quorum=keeps_quorum(cluster, nodes),
            recovered=recovered,
            stranded=sorted(protected.intersection(outcome.recovery if outcome else ())),
            refused={sid: why for sid, why in judged.refused.items() if sid in protected},
            in_doubt={sid: why for sid, why in judged.in_doubt.items() if sid in protected},
            overfull={node: use for node, use in memory.items() if use.short > 0},
            memory=memory,
            outside_ha=sorted(guest.sid for guest in residents if guest.sid not in protected),
            unmeasured=unmeasured,
            evacuation=evacuation(cluster, residents, self._fit.mobilities),
        )


def unmeasured_nodes(cluster: Cluster) -> list[str]:
    """The online nodes for which Proxmox reports no size or no load."""
    return sorted(
        name
        for name, node in cluster.nodes.items()
        if node.online and (capacity_of(node) is None or usage_of(node) is None)
    )
