"""Notes that the datacenter's description may have lost, and where they are found again.

The web interface saves the whole description, so a tab that was opened earlier takes it back.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .claims import ROLLBACK, ROLLOUT, claim_of, claims_in, listed_claims, with_claim
from .config import Crs
from .notes import FinishedRollout, NodeWork, Notes, Pause, Pins, Rollout, Stop, Window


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
    own = (one for one in claims_in(remembered) if one.run == run)
    vanished = {one.kind for one in own if claim_of(notes, run, one.kind) is None}
    for work in listed_claims(remembered):
        if work.run == run:
            notes = with_claim(notes, work)
    for entry in (remembered.get(Window), remembered.get(NodeWork)):
        present = entry and notes.get(type(entry))
        # Nobody else takes up work that is in progress, and what was given up is not ours.
        if entry and entry.run == run and not entry.ended and (present or entry).run == run:
            notes = notes.put(entry)
    if vanished & {ROLLOUT, ROLLBACK}:
        notes = _with_rollout_of(notes, remembered)
    pause = remembered.get(Pause)
    # While the claim stands, a pause that is gone was ended on purpose.
    if vanished and pause and pause.run == run and not crs.auto_rebalance:
        return notes if notes.get(Stop) or notes.get(Pause) else notes.put(pause)
    return notes


def _with_rollout_of(notes: Notes, remembered: Notes) -> Notes:
    """Under the claim that has vanished, no other run could change these."""
    notes = notes.drop(Rollout).drop(FinishedRollout)
    for kind in (Rollout, FinishedRollout, Pins):
        if entry := remembered.get(kind):
            notes = notes.put(entry)
    return notes
