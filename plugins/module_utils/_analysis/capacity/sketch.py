"""Proxmox's recovery on bare figures, for searches that try thousands of states.

It knows nothing of moves under way. `failover` has the last word on whatever a search finds.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from ..._model.cluster import Guest
from ..._model.load import Amount, claim_of, load_of, occupies_node, static_size, usage_of
from ..._model.rules import NodeTable
from ..._model.scheduler.rounds import Rounds
from ..._model.scheduler.topsis import node_scores
from ..._model.scheduler.usage import NOTHING
from ..placement.devices import Holdings
from ..placement.fit import Fit
from ..placement.limit import Limit
from ..placement.needs import DeviceNeed, device_needs
from .failover import Loss

_SETTLING_ROUNDS = 10


@dataclass
class Effort:
    """Work, in units of about a microsecond. It is counted, so every machine answers alike."""

    spent: float = 0


@dataclass(frozen=True, slots=True)
class Piece:
    """A guest, as far as a recovery depends on it."""

    sid: str
    size: Amount  # configured
    demand: Amount  # measured
    memory: int  # what it takes on its node
    boot: int  # what it takes where it is recovered
    under_ha: bool
    started: bool
    barred: Mapping[str, Limit]  # by node: why it cannot start there
    table: NodeTable | None
    rivals: frozenset[str]
    group: frozenset[str]  # kept together; empty if it has no partner
    devices: tuple[DeviceNeed, ...]  # that it holds while it runs


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one node's loss."""

    spare: Mapping[str, int]  # memory left on each node that gains a guest
    stuck: Mapping[str, str | None] = field(default_factory=dict)  # sid: where it cannot start

    @classmethod
    def of(cls, loss: Loss) -> Outcome:
        spare = {name: use.total - use.reserve - use.needed for name, use in loss.memory.items()}
        refused = {sid: reasons[0].node for sid, reasons in loss.refused.items()}
        return cls(spare, {**dict.fromkeys(loss.stranded), **refused})

    def excusing(self, sids: Collection[str]) -> Outcome:
        """As if these guests were not stuck."""
        stuck = {sid: node for sid, node in self.stuck.items() if sid not in sids}
        return Outcome(self.spare, stuck)

    @property
    def short(self) -> int:
        return -sum(left for left in self.spare.values() if left < 0)

    @property
    def survived(self) -> bool:
        return not self.stuck and min(self.spare.values(), default=0) >= 0


def piece_of(fit: Fit, guest: Guest, limits: Sequence[Limit]) -> Piece:
    cluster, rules, sid = fit.cluster, fit.rules, guest.sid
    started = occupies_node(cluster, guest)
    return Piece(
        sid,
        static_size(cluster, guest) or NOTHING,
        ((usage_of(guest) or NOTHING)[0], guest.memory_taken or 0),
        (fit.memory.size(guest) or 0) if started else 0,
        (fit.memory.size(guest, boots=True) or 0) if started else 0,
        cluster.under_ha(sid),
        started,
        {node: one for one in limits for node in cluster.nodes if one.refuses(node, "cold")},
        rules.tables.get(sid),
        rules.rivals(sid),
        rules.together.get(sid, frozenset()),
        tuple(device_needs(guest)) if started else (),
    )


class Sketch:
    """Of a cluster in which HA has nothing left to do, and whose nodes all have figures."""

    def __init__(self, fit: Fit) -> None:
        cluster, rounds = fit.cluster, Rounds(fit.cluster)
        while not rounds.settled and rounds.number < _SETTLING_ROUNDS:
            rounds.play()
        scheduler = rounds.scheduler
        self.effort = Effort()
        self.mode, self.online = scheduler.mode, scheduler.online
        self.capacity = scheduler.usage.capacity
        self.used = {node: scheduler.usage.used(self.mode)[node] for node in self.online}
        self.occupants = {node: scheduler.usage.occupants[node] for node in self.online}
        self.room = {node: fit.memory.room(node) or 0 for node in self.online}
        self._devices, self._held = fit.mobilities.offers.devices, fit.holdings
        self.where: dict[str, str] = {}  # of the started guests that have partners or rivals
        residents: dict[str, list[Piece]] = {name: [] for name in cluster.nodes}
        for sid, service in scheduler.services.items():
            guest = cluster.guests[sid]
            recovered = service.state != "error" and cluster.resources[sid].state != "disabled"
            if recovered and not guest.template:
                piece = piece_of(fit, guest, fit.mobilities[sid].limits)
                residents[service.node].append(piece)
                if piece.started and (piece.rivals or piece.group):
                    self.where[sid] = service.node
        self.residents = {name: tuple(pieces) for name, pieces in residents.items()}
        self._pick_cost = 3 if self.mode == "basic" else 12 + 1.5 * len(self.online)

    @property
    def replay_cost(self) -> float:
        """Of losing every node once."""
        return sum(10 + len(pieces) * self._pick_cost for pieces in self.residents.values())

    def load(self, node: str) -> float:
        return load_of(self.used[node], self.capacity[node])

    def weight(self, piece: Piece, node: str) -> Amount:
        """What it adds to that node's use."""
        return claim_of(piece.size, self.capacity[node]) if self.mode == "static" else piece.demand

    def after(self, pieces: Iterable[Piece], source: str | None, target: str) -> Sketch:
        """With running guests moved, or without a `source` added."""
        later = copy.copy(self)
        later.used, later.occupants = dict(self.used), dict(self.occupants)
        later.room, later.residents = dict(self.room), dict(self.residents)
        self.effort.spent += 20
        for piece in pieces:
            if source is not None:
                later._book(piece, source, -1)
            later._book(piece, target, 1)
            if piece.rivals or piece.group:
                later.where = {**later.where, piece.sid: target}
        return later

    def lose(self, lost: str, *, briefly: bool = False) -> Outcome:
        """HA takes the guests in the order of their sids, and each choice sees the earlier ones.

        `briefly` gets only `survived` and `stuck` right. It stops once every node has room for all
        the guests that are left, and none of them can get stuck, as no choice matters then.
        """
        pieces, nodes = self.residents[lost], [node for node in self.online if node != lost]
        left = sum(piece.boot for piece in pieces)
        least = min((self.room[node] for node in nodes), default=0)
        harmless = _harmless_from(pieces, nodes) if briefly else len(pieces)
        self.effort.spent += 10 + briefly * len(pieces) / 4
        used, occupants = {node: self.used[node] for node in nodes}, dict(self.occupants)
        capacity = [self.capacity[node] for node in nodes]
        spare: dict[str, int] = {}
        stuck: dict[str, str | None] = {}
        sent: dict[str, str] = {}
        taken: Holdings = Counter()
        for turn, piece in enumerate(pieces):
            if turn >= harmless and left <= least:
                break
            self.effort.spent += self._pick_cost
            options, left = nodes, left - piece.boot
            if piece.table is not None or piece.rivals or piece.group:
                options = self._allowed(piece, nodes, sent)
            if not options:
                stuck.update({piece.sid: None} if piece.started else {})
                continue
            if self.mode == "basic" or len(options) == 1:
                target = min(options, key=occupants.__getitem__)
            else:
                scores = node_scores(list(used.values()), capacity, piece.size)
                target = max(options, key=dict(zip(nodes, scores, strict=True)).__getitem__)
            sent[piece.sid] = target
            occupants[target] += 1
            if self.mode == "static" or (piece.started and self.mode == "dynamic"):
                cores, memory = claim_of(piece.size, self.capacity[target])
                used[target] = used[target][0] + cores, used[target][1] + memory
            if piece.started:
                spare[target] = spare.get(target, self.room[target]) - piece.boot
                least = min(least, spare[target])
                busy = piece.devices and not self._takes_devices(piece, target, taken)
                if busy or target in piece.barred:
                    stuck[piece.sid] = target
        return Outcome(spare, stuck)

    def _allowed(self, piece: Piece, nodes: list[str], sent: Mapping[str, str]) -> list[str]:
        if piece.table:
            nodes = _of_top_priority(piece.table, nodes)
        taken = {sent.get(sid) or self.where.get(sid) for sid in piece.rivals}
        nodes = [node for node in nodes if node not in taken]
        partners = (sent.get(sid) or self.where.get(sid) for sid in piece.group)
        return next(([node] for node in partners if node and node in nodes), nodes)

    def _takes_devices(self, piece: Piece, node: str, taken: Holdings) -> bool:
        """Whether it gets them all. Adds those that it gets to `taken`."""
        served = 0
        for need in piece.devices:
            most = self._devices.capacity(need, node)
            if most is None or self._held[node, need] + taken[node, need] < most:
                taken[node, need] += 1
                served += 1
        return served == len(piece.devices)

    def _book(self, piece: Piece, node: str, sign: int) -> None:
        used, weight = self.used[node], self.weight(piece, node)
        self.used[node] = max(0, used[0] + sign * weight[0]), max(0, used[1] + sign * weight[1])
        self.occupants[node] += sign
        self.room[node] -= sign * piece.memory
        if piece.devices:
            needs = Counter((node, need) for need in piece.devices)
            self._held = self._held + needs if sign > 0 else self._held - needs
        if piece.under_ha and sign > 0:
            residents = sorted([*self.residents[node], piece], key=attrgetter("sid"))
            self.residents[node] = tuple(residents)
        elif piece.under_ha:
            self.residents[node] = tuple(p for p in self.residents[node] if p.sid != piece.sid)


def _harmless_from(pieces: Sequence[Piece], nodes: Sequence[str]) -> int:
    """The position from which on each finds a node, and starts on any that it may be sent to."""
    for position in range(len(pieces), 0, -1):
        piece = pieces[position - 1]
        options = _of_top_priority(piece.table, nodes) if piece.table else nodes
        barred = piece.barred and piece.barred.keys() & options
        if len(options) <= len(piece.rivals) or barred or piece.devices:
            return position
    return 0


def _of_top_priority(table: NodeTable, nodes: Sequence[str]) -> list[str]:
    top = max((table[node] for node in nodes if node in table), default=0)
    return [node for node in nodes if table.get(node) == top]
