"""What Proxmox itself will do with a cluster, left alone or after an event."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from ..cluster import ROUND_SECONDS, Cluster, NodeStatus
from ..errors import InputError
from ..phrases import listing
from .balancer import Balancer, BalancerPick, Decision
from .move import Move
from .result import Forecast
from .rounds import Rounds
from .scheduler import Scheduler

__all__ = ["BalancerPick", "Forecast", "Move", "forecast", "lose_each"]

FENCE_ROUNDS = 60 // ROUND_SECONDS
# A balancer may wander for very long without ever repeating itself.
MOST_MOVES = 1000
_MOST_TOPSIS_SCORES = 5_000_000


def forecast(
    cluster: Cluster,
    *,
    lose: Collection[str] = (),
    maintenance: Collection[str] = (),
    maintenance_cycle: Collection[str] = (),
    online: Collection[str] = (),
    start: Collection[str] = (),
    max_moves: int | None = None,
    balancer: bool = True,
) -> Forecast:
    """Play the manager's rounds until nothing moves. HA is taken to be armed and quorate.

    Events happen together, once the rules are obeyed and before the balancer has had a turn.
    """
    _check_nodes(cluster, [lose, online], drained=[maintenance, maintenance_cycle])
    _check_start(cluster, start)
    play = _Play(Rounds(cluster), max_moves if balancer else 0)
    changes: dict[str, NodeStatus] = {
        **dict.fromkeys(online, "online"),
        **dict.fromkeys([*maintenance, *maintenance_cycle], "maintenance"),
        **dict.fromkeys(lose, "offline"),
    }
    if changes or start:
        play.obey_rules()
    play.happen(changes, start)
    if maintenance_cycle:
        play.happen(dict.fromkeys(maintenance_cycle, "online"))
    return play.result(balancer)


def lose_each(cluster: Cluster) -> dict[str, Forecast]:
    """For each node that is up, `forecast(cluster, lose=[node], balancer=False)`."""
    intact = _Play(Rounds(cluster), 0)
    intact.obey_rules()
    losses = {}
    for name, node in sorted(cluster.nodes.items()):
        if not node.offline:
            play = _Play(intact.rounds.copy(), 0)
            play.imbalance = intact.imbalance
            play.happen({name: "offline"})
            losses[name] = play.result(balancer=False)
    return losses


class _Play:
    """Rounds with the balancer in them, and the watch for when they would never end."""

    def __init__(self, rounds: Rounds, max_moves: int | None) -> None:
        self.rounds = rounds
        self.imbalance = _known_imbalance(rounds.scheduler)
        self._max_moves = _affordable_moves(rounds.scheduler) if max_moves is None else max_moves
        self._balancer = Balancer()
        self._decision = Decision("disabled", 0.0)
        self._migrations: list[BalancerPick] = []
        self._oscillates = False

    def happen(self, changes: Mapping[str, NodeStatus], start: Collection[str] = ()) -> None:
        for node, status in changes.items():
            self.rounds.set_status(node, status)
        for sid in start:
            self.rounds.start(sid)
        if lost := [node for node, status in changes.items() if status == "offline"]:
            for _round in range(FENCE_ROUNDS):
                self._round()
            self.obey_rules()
            self.rounds.fence(lost)
        self._settle()

    def obey_rules(self) -> None:
        seen: set[object] = set()
        for _round in range(MOST_MOVES):
            if self.rounds.settled:
                return
            moves = len(self.rounds.moves)
            self.rounds.play()
            if len(self.rounds.moves) > moves and self._repeats(seen):
                break
        self._oscillates = True

    def result(self, balancer: bool) -> Forecast:
        end, reason, best = self.rounds.scheduler, self._decision.reason, self._decision.pick
        if self._oscillates:
            reason, best = "oscillates", None
        elif not (balancer and end.crs.balancing):
            reason = "disabled"
        elif len(self._migrations) >= self._max_moves:
            reason, best = "max_moves", None
        final = _known_imbalance(end)
        moves = self.rounds.moves
        return Forecast(self.imbalance, final, str(reason), best, self._migrations, moves, end)

    def _settle(self) -> None:
        rounds, hold = self.rounds, self.rounds.scheduler.crs.hold_duration
        seen: set[object] = set()
        self._oscillates = False
        deadline = rounds.number + MOST_MOVES
        while self._may_balance() and not self._oscillates:
            fingerprint, moves = rounds.fingerprint, len(rounds.moves)
            self._round()
            if self._decision.reason is None:
                deadline = rounds.number + MOST_MOVES
            if len(rounds.moves) > moves:
                self._oscillates = self._repeats(seen) or rounds.number > deadline
            elif rounds.settled and rounds.fingerprint == fingerprint:
                if self._decision.reason != "holding":
                    return
                idle = hold - 1 - self._balancer.held
                self._balancer.held += idle
                rounds.number += idle
                deadline += idle
        self.obey_rules()

    def _may_balance(self) -> bool:
        return len(self._migrations) < self._max_moves

    def _round(self) -> None:
        if self._may_balance():
            self._decision = decision = self._balancer.run(self.rounds.scheduler)
            if decision.reason is None and decision.pick:
                self._migrations.append(replace(decision.pick, round=self.rounds.number + 1))
                self.rounds.command(decision.pick)
        self.rounds.play()

    def _repeats(self, seen: set[object]) -> bool:
        """Whether the cluster has been just like this before. Moves leave rounding in the loads."""
        measured = self.rounds.scheduler.usage.measured.values()
        loads = tuple([(round(cores, 6), round(memory)) for cores, memory in measured])
        known = len(seen)
        seen.add((self.rounds.fingerprint, loads))
        return len(seen) == known


def _affordable_moves(scheduler: Scheduler) -> int:
    """Topsis scores every candidate at every move, which adds up on a large cluster."""
    if scheduler.crs.method != "topsis":
        return MOST_MOVES
    candidates = len(scheduler.services) * len(scheduler.status)
    return min(MOST_MOVES, 1 + _MOST_TOPSIS_SCORES // (candidates + 1))


def _known_imbalance(scheduler: Scheduler) -> float | None:
    if scheduler.unknown and scheduler.mode != "dynamic":
        return None
    return 100 * scheduler.imbalance()


def _check_nodes(
    cluster: Cluster, changed: list[Collection[str]], drained: list[Collection[str]]
) -> None:
    problems = []
    named = Counter(node for event in changed + drained for node in sorted(set(event)))
    for node, events in named.items():
        if node not in cluster.nodes:
            known = listing(sorted(cluster.nodes))
            problems.append(f"There is no node {node!r}. The cluster has {known}.")
        elif events > 1:
            problems.append(f"Node {node} is named in two events. Ask about one at a time.")
        elif cluster.nodes[node].offline and any(node in event for event in drained):
            problems.append(f"Node {node} is offline. Only a node that is up enters maintenance.")
    if problems:
        raise InputError(problems)


def _check_start(cluster: Cluster, sids: Collection[str]) -> None:
    if sids and (outside := sorted(set(sids) - cluster.ha_guests())):
        raise InputError(
            f"HA does not manage {listing(map(cluster.label, outside))}, and chooses a node only"
            " for its own resources. Enrol them in the policy, or leave them out of `start`."
        )
