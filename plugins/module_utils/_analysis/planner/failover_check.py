"""Keeps every step of a plan from making the loss of a node worse than it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf

from ..._model.phrases import any_one_of
from ..._policy.document import FailoverSettings
from ..capacity.failover import Loss, failover
from ..placement.fit import Fit
from ..placement.needs import device_needs
from .position import Position

# One replay of every loss costs about (guests + _OVERHEAD) * (nodes + _OVERHEAD) of these.
_WORK = 400_000
_OVERHEAD = 10
_LAST_REPLAYS = 25  # beyond that work, for the steps that no margin covers
_RESHUFFLED_GUESTS = 2  # any move may change HA's picks, so a node may get this many more


class FailoverCheck:
    """Judges later states against the first, and counts the work that this takes.

    Each state is replayed. Once the work is spent, one within the last replay's margin is not.

    HA recovers by CPU load too, so a busy minute can turn a verdict. A plan for the week must
    therefore be safe at the usual CPU load as well, and a review lets that outvote the minute.
    """

    def __init__(self, start: Position, settings: FailoverSettings) -> None:
        self._start, self._settings = start, settings
        self.on = start.limits.protect_failover
        self.reviewing = False
        cluster = start.cluster
        size = (len(cluster.guests) + _OVERHEAD) * (len(cluster.nodes) + _OVERHEAD)
        self.checks_left = _WORK // size
        self._margin: _Margin | None = None

    @property
    def exhausted(self) -> bool:
        return self.checks_left <= -_LAST_REPLAYS

    def why_unsafe(self, position: Position) -> str | None:
        if not self.on or (
            self.checks_left <= 0 and self._margin and self._margin.covers(position)
        ):
            return None
        if self.exhausted:
            return "failover is too tight to check more moves at once (plan again after these)"
        self.checks_left -= 1
        losses = self._losses(position)
        # The first state is judged only now: a large cluster with room to spare never needs it.
        newly = [node for node in _fatal(losses) if node not in self._fatal_already]
        usual_load_decides = bool(newly) if self.reviewing else not newly
        if position.week and usual_load_decides:
            newly = [node for node in self._usually(position) if node not in self._usually_fatal]
        if newly:
            return f"the cluster would no longer survive the loss of {any_one_of(newly)}"
        survived = {node: loss for node, loss in losses.items() if loss.survived is not False}
        self._margin = _Margin(position, survived, self._settings)
        return None

    @cached_property
    def _fatal_already(self) -> list[str]:
        return _fatal(self._losses(self._start))

    @cached_property
    def _usually_fatal(self) -> list[str]:
        return self._usually(self._start)

    def _usually(self, position: Position) -> list[str]:
        """The losses that are fatal at the usual CPU load."""
        expected, cluster = position.limits.expected, position.cluster
        usual = expected.at_usual_cpu(cluster) if expected else cluster
        return _fatal(failover(usual, self._settings, position.fit.mobilities))

    def _losses(self, position: Position) -> Mapping[str, Loss]:
        return failover(position.cluster, self._settings, position.fit.mobilities)


def _fatal(losses: Mapping[str, Loss]) -> list[str]:
    return [node for node, loss in losses.items() if loss.survived is False]


@dataclass(frozen=True)
class _Margin:
    """How far a replayed state is from a fatal loss."""

    position: Position
    survived: Mapping[str, Loss]
    settings: FailoverSettings

    def covers(self, later: Position) -> bool:
        was = self.position.cluster.guests
        moved = [one for sid, one in later.cluster.guests.items() if one.node != was[sid].node]
        if self._hangs_on_placement or self._may_stay_down(later, (one.sid for one in moved)):
            return False
        turnover: Counter[str] = Counter()
        exposed = set(self._receivers)
        for guest in moved:
            size = max(guest.maxmem or 0, guest.memory_taken or 0)
            turnover.update({guest.node: size, was[guest.sid].node: size})
            exposed.add(guest.node)
            if later.rules.node_table(guest.sid) is not None:
                exposed.update(later.rules.allowed(guest.sid, later.loads))
        needed = max(turnover.values(), default=0) + _RESHUFFLED_GUESTS * self._largest_guest
        return not self.survived or all(self._spare[node] >= needed for node in exposed)

    @cached_property
    def _receivers(self) -> set[str]:
        """Only in dynamic mode does HA see that a node is full, and so keep passing it over."""
        if self.position.cluster.crs.mode != "dynamic":
            return set(self.position.loads)
        return {node for loss in self.survived.values() for node in loss.memory}

    @cached_property
    def _spare(self) -> dict[str, float]:
        """By node, the memory that is left in its worst loss."""
        cluster = self.position.cluster
        budget = Fit(cluster, self.settings, mobilities=self.position.fit.mobilities).memory
        spare: dict[str, float] = dict.fromkeys(cluster.nodes, inf)
        spare.update({name: budget.room(name) or 0 for name in self.position.loads})
        for loss in self.survived.values():
            for name, use in loss.memory.items():
                spare[name] = min(spare[name], use.total - use.reserve - use.needed)
        return spare

    @cached_property
    def _largest_guest(self) -> int:
        guests = self.position.cluster.guests
        sids = (sid for loss in self.survived.values() for sid in loss.recovered)
        groups = set(map(self.position.rules.group, sids))
        sizes = (sum(guests[s].maxmem or 0 for s in group if s in guests) for group in groups)
        return max(sizes, default=0)

    @cached_property
    def _hangs_on_placement(self) -> bool:
        sids = (sid for loss in self.survived.values() for sid in loss.recovered)
        return self._may_stay_down(self.position, sids)

    def _may_stay_down(self, position: Position, sids: Iterable[str]) -> bool:
        """Whether some choice of HA's would leave one of them without a node that can run it."""
        for sid in sids:
            here = position.cluster.guests[sid].node
            if here in self.survived:
                options = position.rules.preferred(sid, position.loads.keys() - {here})
                startable = position.fit.meeting_needs(sid, options, "cold") == options
                contends = any(device_needs(position.cluster.guests[sid]))
                if contends or not startable or len(options) <= len(position.rules.rivals(sid)):
                    return True
        return False
