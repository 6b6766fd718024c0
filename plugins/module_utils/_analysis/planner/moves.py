"""A plan: its moves, and where they lead."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._model.phrases import any_one_of, count, listing
from ..._policy.spread import SpreadState, is_even
from .position import GuestGroup, Position


@dataclass(frozen=True)
class PlannedMove:
    sids: tuple[str, ...]  # a guest, and those kept together with it
    source: str
    target: str
    reason: str = ""
    spread: str | None = None  # the spread that it evens out
    gain: float = 0  # points of imbalance
    imbalance: float = 0  # after it, like the loads, in percent
    loads: Mapping[str, float] = field(default_factory=dict)
    label: str = ""

    @classmethod
    def of(
        cls,
        before: Position,
        after: Position,
        group: GuestGroup,
        target: str,
        reason: str,
        spread: str | None = None,
    ) -> PlannedMove:
        loads = {node: round(100 * load, 2) for node, load in after.loads.items()}
        label = listing(map(after.cluster.label, group.sids))
        gain = before.imbalance - after.imbalance
        way = group.sids, group.source, target
        return cls(*way, reason, spread, gain, after.imbalance, loads, label)

    def __str__(self) -> str:
        return f"{self.label or listing(self.sids)} from {self.source} to {self.target}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "sid": self.sids[0],
            "with": list(self.sids[1:]),
            "source": self.source,
            "target": self.target,
            "reason": self.reason,
            "spread": self.spread,
            "gain": self.gain,
            "imbalance": self.imbalance,
            "loads": dict(self.loads),
        }


def migrations(moves: Sequence[PlannedMove]) -> int:
    return sum(len(move.sids) for move in moves)


@dataclass(frozen=True)
class Plan:
    start: Position
    end: Position
    moves: Sequence[PlannedMove] = ()
    obstacles: Sequence[str] = ()
    spreads: Sequence[SpreadState] = ()
    lacking: Sequence[str] = ()  # of a repair: the obstacles that say how much memory is lacking

    @property
    def summary(self) -> str:
        if self.start.limits.repairs:
            return self._repair_summary()
        before, target = f"{self.start.imbalance:.1f} %", f"{self.start.limits.target:g} %"
        verdict = f"{'within' if self.end.on_target else 'above'} the target of {target}"
        what = "the week's expected imbalance" if self.start.week else "imbalance"
        if not self.moves:
            return f"No move is planned. {what.capitalize()} is {before}, {verdict}."
        return (
            f"With {count(migrations(self.moves), 'migration')}, {what} goes from {before}"
            f" to {self.end.imbalance:.1f} %, {verdict}."
        )

    def _repair_summary(self) -> str:
        verdict = "the loss of each node is survived"
        if self.end.fatal:
            verdict = f"the loss of {any_one_of(sorted(self.end.fatal))} is still not survived"
            if mended := sorted(self.start.fatal - self.end.fatal):
                verdict = f"the loss of {any_one_of(mended)} is survived, but {verdict}"
        elif not self.end.on_target:
            verdict = "no node's loss is known to be fatal"
        if not self.moves:
            return f"No move is planned: {verdict}."
        return f"With {count(migrations(self.moves), 'migration')}, {verdict}."

    def as_dict(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "goal": self.start.limits.goal,
            "target": self.start.limits.target,
            "over": self.start.limits.over,
            "measure": self.start.mode,
            "imbalance": self.start.imbalance,
            "final_imbalance": self.end.imbalance,
            "reached": self.end.on_target,
            "moves": [move.as_dict() for move in self.moves],
            "migrations": migrations(self.moves),
            "obstacles": list(self.obstacles),
            "spreads": [
                {
                    "name": state.spread.name,
                    "before": state.standing(self.start.cluster),
                    "after": state.standing(self.end.cluster),
                    "even": is_even(state.standing(self.end.cluster)),
                }
                for state in self.spreads
            ],
        }
