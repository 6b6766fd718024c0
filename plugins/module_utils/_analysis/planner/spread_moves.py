"""The moves that even out a spread, one guest at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from ..._model.errors import RefusedError
from ..._model.phrases import count
from ..._policy.spread import SpreadState, is_even, tally, with_homes
from .failover_check import FailoverCheck
from .moves import PlannedMove, migrations
from .position import GuestGroup, Position

_UNSAFE_TRIES = 3  # for each move, once the work allowed for failover checks is spent
_CAUSES_SHOWN = 3


@dataclass
class SpreadPlanner:
    position: Position
    states: dict[str, SpreadState]  # by name
    failover_check: FailoverCheck
    moves: list[PlannedMove] = field(default_factory=list)
    waits: list[str] = field(default_factory=list)

    def has_work(self) -> bool:
        counts = (state.settled(self.position.cluster) for state in self.states.values())
        return not (self.position.on_target and all(map(is_even, counts)))

    def even_out(self) -> None:
        for name in self.states:
            while not is_even(counts := self.states[name].settled(self.position.cluster)):
                if causes := self._take_best(name, counts):
                    shown = "; ".join(list(dict.fromkeys(causes))[:_CAUSES_SHOWN])
                    self.waits.append(f"Spread {name} waits at {tally(counts)}: {shown}.")
                    break

    def take(self, name: str, group: GuestGroup, node: str) -> str | None:
        """Add the move to the plan, or say why not."""
        state, cluster = self.states[name], self.position.cluster
        counts, zone = state.settled(cluster), state.zone_of(node)
        if zone is None or not self._helps(state, counts, group, zone):
            return f"it would not make spread {name} more even"
        if why := self.position.why_not(group, node, any_zone=True):
            return why
        states = {key: self._followed(other, group, node) for key, other in self.states.items()}
        try:
            rules = with_homes(cluster, list(states.values()))
        except RefusedError:
            return f"the rules of spread {name} would then clash with another rule"
        after = self.position.under_rules_of(rules).after(group, node)
        if why := after.why_not_preferred(group, node) or self.failover_check.why_unsafe(after):
            return why
        reason = f"Spread {name} has {tally(counts)}, and {zone} is short."
        self.moves.append(PlannedMove.of(self.position, after, group, node, reason, name))
        self.position, self.states = after, states
        return None

    def _take_best(self, name: str, counts: Mapping[str, int]) -> list[str]:
        """Return nothing after a move; otherwise what is in the way."""
        if why := self._why_over_cap(1):
            return [f"another move {why}"]
        causes: list[str] = []
        options = sorted(self._options(self.states[name], counts, causes))
        for tries, (*_rank, group, node) in enumerate(options, 1):
            why = self.take(name, group, node)
            if why is None:
                return []
            causes.insert(0, self._refusal(group, node, why))
            if tries >= _UNSAFE_TRIES and self.failover_check.checks_left <= 0:
                break
        return causes or ["its guests are away from their zone, or move only as a group"]

    def _options(
        self, state: SpreadState, counts: Mapping[str, int], causes: list[str]
    ) -> Iterator[tuple[bool, float, int, float, tuple[str, str], GuestGroup, str]]:
        """Ranked: a return home, the widest gap, the fewest guests, then the best balance."""
        position, cluster = self.position, self.position.cluster
        short = _short_zones(counts)
        targets = [(zone, node) for zone in short for node in state.zones[zone]]
        if not any(node in position.loads for _zone, node in targets):
            causes.append(f"no node of {' or '.join(short)} is online")
            return
        held = []
        for sid in state.members:
            surplus = _surplus(state, counts, cluster.guests[sid].node)
            if not cluster.guests[sid].running or surplus - min(counts.values()) < 2:
                continue
            if why := position.why_held(sid) or self._why_over_cap(len(position.group(sid))):
                held.append(f"{cluster.label(sid)} {why}")
                continue
            group = position.guest_group(sid)
            for zone, node in targets:
                if node not in position.loads or not self._helps(state, counts, group, zone):
                    continue
                if why := position.why_not(group, node, any_zone=True):
                    causes.append(self._refusal(group, node, why))
                    continue
                balance = position.imbalance_after(group, node)
                rank = state.homes[sid] != zone, counts[zone] - surplus, len(group.sids), balance
                yield *rank, (sid, node), group, node
        causes += held

    def _helps(
        self, state: SpreadState, counts: Mapping[str, int], group: GuestGroup, zone: str
    ) -> bool:
        members = [sid for sid in group.sids if sid in state.homes]
        here = state.zone_of(group.source)
        # One that an outage or a drain has taken from its zone keeps that zone.
        if not members or any(state.settles_in(self.position.cluster, s) != here for s in members):
            return False
        return _surplus(state, counts, group.source) - counts[zone] > len(members)

    def _why_over_cap(self, guests: int) -> str | None:
        cap = self.position.limits.max_moves
        if cap is not None and migrations(self.moves) + guests > cap:
            return f"would pass the cap of {count(cap, 'migration')}"
        return None

    def _refusal(self, group: GuestGroup, node: str, why: str) -> str:
        return f"{self.position.cluster.label(group.sids[0])} cannot go to {node}, as {why}"

    @staticmethod
    def _followed(state: SpreadState, group: GuestGroup, node: str) -> SpreadState:
        zone = state.zone_of(node)
        return state if zone is None else state.rehomed(group.sids, zone)


def _short_zones(counts: Mapping[str, int]) -> list[str]:
    """Those that any even outcome fills up. A move to another would be one too many."""
    share, least = sum(counts.values()) // len(counts), min(counts.values())
    return [zone for zone, number in counts.items() if number < share or number == least]


def _surplus(state: SpreadState, counts: Mapping[str, int], node: str) -> float:
    zone = state.zone_of(node)
    return inf if zone is None else counts[zone]
