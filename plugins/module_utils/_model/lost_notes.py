"""Notes that the datacenter's description may have lost, and where they are found again.

The web interface saves the whole description, so a tab that was opened earlier takes it back.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .claims import (
    CONFLICTS,
    NODE_WORK,
    ROLLBACK,
    ROLLOUT,
    Work,
    claim_of,
    claims_in,
    listed_claims,
    with_claim,
    without_claims,
)
from .config import Crs
from .drained import Drained
from .notes import Claim, FinishedRollout, NodeWork, Notes, Pause, Pins, Rollout, Stop, Window


def with_marked_stop(notes: Notes, marks: Collection[Stop]) -> Notes:
    """An emergency stop that could not be noted yet counts as if it were. It ends any pause."""
    if not marks:
        return notes
    noted, ids = notes.get(Stop), {one for mark in marks for one in mark.ids}
    if noted is None or not ids <= noted.ids:
        noted = replace(max(marks, key=lambda mark: mark.at), id="+".join(sorted(ids)))
    return notes.drop(Pause).put(noted)


def with_remembered(notes: Notes, crs: Crs, remembered: Notes, run: str) -> Notes:
    """`remembered` are the notes as this run last wrote them."""
    own = [one for one in claims_in(remembered) if one.run == run and not one.ended]
    vanished = {one.kind for one in own if claim_of(notes, run, one.kind) is None}
    if vanished:
        notes = _without_older_work(notes, own)
    for work in listed_claims(remembered):
        if work.run == run:
            notes = with_claim(notes, work)
    for entry in (remembered.get(Window), remembered.get(NodeWork)):
        if entry and entry.run == run and not entry.ended and _gives_way(notes, entry):
            notes = notes.put(entry)
    if vanished & {ROLLOUT, ROLLBACK}:
        notes = _with_rollout_of(notes, remembered)
    if NODE_WORK in vanished and claim_of(notes, run, NODE_WORK):
        drained = remembered.get(Drained)  # only the holder of that claim changes it
        notes = notes.put(drained) if drained else notes.drop(Drained)
    pause = remembered.get(Pause)
    # While the claim stands, a pause that is gone was ended on purpose.
    if vanished and pause and pause.run == run and not (crs.auto_rebalance or notes.get(Stop)):
        return notes.put(pause) if _gives_way(notes, pause) else notes
    return notes


def _gives_way(notes: Notes, entry: Claim) -> bool:
    """Whoever takes work over, or begins after us, notes no earlier time than we did."""
    present = notes.get(type(entry))
    return present is None or present.run == entry.run or present.since < entry.since


def _without_older_work(notes: Notes, own: Collection[Work]) -> Notes:
    """We could not have claimed beside it, so it had ended, and the tab has brought it back."""
    return without_claims(
        notes,
        lambda other: any(
            other.kind in CONFLICTS.get(one.kind, ()) and 0 < other.since < one.since for one in own
        ),
    )


def _with_rollout_of(notes: Notes, remembered: Notes) -> Notes:
    """Under the claim that has vanished, no other run could change these."""
    notes = notes.drop(Rollout).drop(FinishedRollout)
    for kind in (Rollout, FinishedRollout, Pins):
        if entry := remembered.get(kind):
            notes = notes.put(entry)
    return notes
