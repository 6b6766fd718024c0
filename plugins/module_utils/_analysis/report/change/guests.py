"""What a change does to guests. The terminal and the report both name them from these rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ...._model.cluster import Cluster
from ...._model.phrases import count, listing
from ...approval.plan import ACTIONS, Action, Impact, action_of_move

# "expected" goes by today's load; "may" depends on what the load is by then.
Certainty = Literal["failed", "done", "will", "expected", "may"]
Move = Mapping[str, Any]  # a row of `move_rows`, or of the indicators' migrations

_VERBS: Mapping[Action, tuple[str, str]] = {
    "shutdown": ("be shut down", "shut down"),
    "restart": ("restart", "restarted"),
    "start": ("be started", "started"),
    "move": ("move", "moved"),
}
_AUXILIARIES: Mapping[Certainty, str] = {
    "failed": "failed to ",
    "done": "",
    "will": "will ",
    "expected": "expected to ",
    "may": "may ",
}
_CAUSES = {
    "policy": "the policy",
    "rules": "HA's rules",
    "balancer": "the balancer",
    "rebalance": "rebalancing",
    "drain": "its node is emptied",
    "drills": "the drills",
    "others": "not the balancer",
}


@dataclass(frozen=True)
class GuestChange:
    sid: str
    name: str | None
    action: Action
    certainty: Certainty
    cause: str
    source: str | None = None
    target: str | None = None

    @property
    def outcome(self) -> str:
        verb = _VERBS[self.action][self.certainty == "done"]
        return f"{_AUXILIARIES[self.certainty]}{verb}"

    def __str__(self) -> str:
        label = f"{self.sid} ({self.name})" if self.name else self.sid
        way = f" from {self.source} to {self.target}" if self.target else ""
        return f"{label}: {self.outcome}{way} ({_CAUSES[self.cause]})"

    def as_dict(self) -> dict[str, Any]:
        stuck = (self.cause, self.action) == ("drain", "shutdown")
        why = "it cannot leave its node" if stuck else _CAUSES[self.cause]
        return {**asdict(self), "outcome": self.outcome, "why": why}

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> GuestChange:
        return cls(**{key: row[key] for key in cls.__dataclass_fields__})


def of_impacts(
    cluster: Cluster, impacts: Iterable[Impact], certainty: Certainty = "will"
) -> list[GuestChange]:
    return [
        GuestChange(
            one.sid,
            _name(cluster, one.sid),
            one.action,
            certainty if one.source else "may",
            one.cause,
            one.source,
            one.target,
        )
        for one in impacts
    ]


def of_move(
    cluster: Cluster, move: Move, certainty: Certainty, cause: str | None = None
) -> GuestChange:
    sid = move["sid"]
    action = action_of_move(cluster.guests[sid]) if sid in cluster.guests else "move"
    cause = cause or ("balancer" if move["by_balancer"] else "rules")
    way = move["source"], move["target"]
    return GuestChange(sid, _name(cluster, sid), action, certainty, cause, *way)


def not_yet_named(
    cluster: Cluster, named: Sequence[GuestChange], forecast: Iterable[Move]
) -> list[GuestChange]:
    """The moves of a forecast that a plan does not bind: the balancer's, and those due anyway."""
    ruled = Counter(one.sid for one in named if one.cause == "policy" and one.target)
    rows = []
    for move in forecast:
        if ruled[move["sid"]] and not move["by_balancer"]:
            ruled[move["sid"]] -= 1
        else:
            rows.append(of_move(cluster, move, "expected"))
    return rows


def worst_first(guests: Iterable[GuestChange]) -> list[GuestChange]:
    """Among equals, in the order in which it happens."""
    return sorted(
        guests,
        key=lambda one: (
            one.certainty != "failed",
            ACTIONS.index(one.action),
            one.certainty == "may",
        ),
    )


def tally(guests: Sequence[GuestChange]) -> str:
    sids: dict[str, set[str]] = {}
    for one in worst_first(guests):
        sids.setdefault(one.outcome, set()).add(one.sid)
    parts = [f"{count(len(some), 'guest')} {outcome}" for outcome, some in sids.items()]
    return f"{listing(parts, len(parts))}." if parts else ""


def guest_lines(
    guests: Sequence[GuestChange], most: int | None = None, supposed: bool = False
) -> Iterator[str]:
    if guests:
        yield f"At today's load{', if the balancer were on' * supposed}:"
        yield from (f"  {one}" for one in worst_first(guests)[:most])
    if most and guests[most:]:
        yield f"  The report has {len(guests) - most} more."


def _name(cluster: Cluster, sid: str) -> str | None:
    return cluster.guests[sid].name if sid in cluster.guests else None
