"""Claims: the notes that say which runs are at work, and which work excludes which."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from .notes import Claim, Entry, NodeWork, Notes, Pause, Window

WINDOW, NODE_WORK, DRILL = "window", "node-work", "drill"
ROLLOUT, ROLLBACK, REBALANCE, APPLY = "rollout", "rollback", "rebalance", "apply"

_EXCLUSIVE = frozenset({WINDOW, NODE_WORK, DRILL, ROLLOUT, ROLLBACK, REBALANCE})
# For each kind of work, the claims of other runs for which it waits.
CONFLICTS: Mapping[str, frozenset[str]] = {
    WINDOW: _EXCLUSIVE,
    NODE_WORK: _EXCLUSIVE,
    REBALANCE: _EXCLUSIVE,
    DRILL: _EXCLUSIVE | {APPLY},
    ROLLOUT: _EXCLUSIVE | {APPLY},
    ROLLBACK: _EXCLUSIVE | {APPLY},
    APPLY: frozenset({DRILL, ROLLOUT, ROLLBACK}),  # claimed only while a rollout is under way
}
# Within one module call, so they lapse. The others span a user's tasks, and never do.
RENEWED = frozenset({ROLLOUT, ROLLBACK, REBALANCE, APPLY})
PAUSING = frozenset({NODE_WORK, DRILL, REBALANCE})


@dataclass(frozen=True)
class Work(Claim):
    kind: str = ""
    renewals: int = 0


@dataclass(frozen=True)
class Claims(Entry):
    """The work that has no note of its own."""

    KEY = "claims"
    held: Sequence[Mapping[str, Any]] = ()


def listed_claims(notes: Notes) -> list[Work]:
    names = {field.name for field in fields(Work)}
    rows = (notes.get(Claims) or Claims()).held
    return [Work(**{key: row[key] for key in names & row.keys()}) for row in rows]


def claims_in(notes: Notes) -> list[Work]:
    """A window that is meant to outlast its run is no claim: others may work inside it."""
    noted = ((WINDOW, notes.get(Window)), (NODE_WORK, notes.get(NodeWork)))
    return listed_claims(notes) + [
        Work(one.owner, one.run, one.since, one.ended, kind)
        for kind, one in noted
        if one and one.run
    ]


def claim_of(notes: Notes, run: str, kind: str) -> Work | None:
    return next((one for one in claims_in(notes) if (one.run, one.kind) == (run, kind)), None)


def with_claim(notes: Notes, work: Work) -> Notes:
    return _with_listed(notes, [*listed_claims(without_claim(notes, work.run, work.kind)), work])


def without_claim(notes: Notes, run: str, kind: str) -> Notes:
    return without_claims(notes, lambda one: (one.run, one.kind) == (run, kind))


def without_claims(notes: Notes, goes: Callable[[Work], bool]) -> Notes:
    return _with_listed(notes, (one for one in listed_claims(notes) if not goes(one)))


def with_claims_of(notes: Notes, other: Notes) -> Notes:
    return _with_listed(notes, listed_claims(other))


def with_run_ended(notes: Notes, run: str) -> Notes:
    """Its claims go. What it has left to undo stays noted, for `recover` or the next run."""
    for entry in (notes.get(Window), notes.get(NodeWork), notes.get(Pause)):
        if entry and entry.run == run:
            notes = notes.put(replace(entry, ended=True))
    return without_claims(notes, lambda one: one.run == run)


def _with_listed(notes: Notes, claims: Iterable[Work]) -> Notes:
    held = [asdict(one) for one in sorted(claims, key=lambda one: (one.run, one.kind))]
    return notes.put(Claims(held)) if held else notes.drop(Claims)
