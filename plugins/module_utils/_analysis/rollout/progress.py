"""Where a rollout stands, and which steps a run may take."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..._model.clock import time_text
from ..._model.cluster import Cluster
from ..._model.errors import InputError, RefusedError
from ..._model.notes import (
    DRILLS,
    FIRST_WRITING_STEP,
    FULL_SCOPE,
    PILOT,
    STEP_NAMES,
    FinishedRollout,
    Pause,
    Rollout,
    Stop,
)


@dataclass(frozen=True)
class Span:
    first: int = 1
    last: int = DRILLS


def parse_steps(value: object) -> Span:
    """Read "1-3", "4", "5-", "1,2,3", a list, or step names."""
    items = value if isinstance(value, list | tuple) else [value]
    text = ",".join("" if item is None else str(item) for item in items).strip().lower()
    if text in ("", "all"):
        return Span()
    numbered = re.sub(r"full[ _-]scope", "7", text)
    for number, name in STEP_NAMES.items():
        numbered = numbered.replace(name, str(number))
    numbered = re.sub(r"\s*(?:[-\u2010-\u2014]|\.\.|\bto\b)\s*", "-", numbered)
    steps: set[int] = set()
    for part in filter(None, re.split(r"[\s,;]+", numbered)):
        match = re.fullmatch(r"([1-8])?-([1-8])?|([1-8])", part)
        first, last = (match[1] or match[3] or 1, match[2] or match[3] or 8) if match else (1, 0)
        if int(first) > int(last):
            raise InputError(
                f'evenkeel_steps: {text!r} is not a range of steps from 1 to 8. Write "1-3" or "4".'
            )
        steps.update(range(int(first), int(last) + 1))
    if not steps or len(steps) != max(steps) - min(steps) + 1:
        raise InputError(
            f"evenkeel_steps: {text!r} leaves steps out, and each step builds on the one before."
            ' Write one range, such as "1-3".'
        )
    return Span(min(steps), max(steps))


def rollout_note(cluster: Cluster) -> Rollout | None:
    return cluster.notes.get(Rollout) or cluster.notes.get(FinishedRollout)


def position(cluster: Cluster) -> str:
    """It changes whenever a run takes the rollout forward or back."""
    note = rollout_note(cluster)
    return f"{note.id} {note.step} {note.observing_since}" if note else "none"


def next_step(cluster: Cluster) -> int:
    """The first step not done, 9 when finished. Steps 1 and 2 leave no mark on the cluster."""
    note = rollout_note(cluster)
    return note.step if note else FIRST_WRITING_STEP


def check_reachable(cluster: Cluster, span: Span) -> None:
    note = cluster.notes.get(Rollout)
    due = next_step(cluster)
    # Asking for the step after an observation concludes that observation first.
    latest_start = due + 1 if note and note.observing_since is not None else due
    if span.first > latest_start:
        raise RefusedError(
            f"Step {span.first} was asked for, but step {due} ({STEP_NAMES[due]}) is not done and"
            f' no step can be left out. Run with evenkeel_steps="{due}-{span.last}".'
        )


def reason_to_pass(cluster: Cluster, span: Span, step: int) -> str | None:
    """Why this run leaves the step alone, or None when it is the step's turn."""
    due = next_step(cluster)
    # The read-only steps are the gates of the first write, so they run again until it is made.
    if due > max(step, FIRST_WRITING_STEP):
        return "Done earlier."
    if step > span.last:
        return "Not asked for in this run."
    if step > due:
        return f"Waits for step {due}."
    return None


def check_allowed_to_go_on(cluster: Cluster) -> None:
    if why := reason_to_stop(cluster):
        raise RefusedError(
            f"{why} When the cause is dealt with, run the rollout again with"
            " evenkeel_balancer_on=true."
        )


def reason_to_stop(cluster: Cluster) -> str | None:
    """Off stays off, whoever switched it."""
    if stop := cluster.notes.get(Stop):
        return f"An emergency stop has been in force since {time_text(cluster, stop.since)}."
    note = cluster.notes.get(Rollout)
    if note and note.balancer_on and not (cluster.crs.balancing or cluster.notes.get(Pause)):
        return "Somebody has switched the balancer off during the rollout."
    return None


def note_of(cluster: Cluster) -> Rollout:
    note = cluster.notes.get(Rollout)
    if note is None:
        raise RefusedError(
            "The rollout's notes left the cluster while this run was going: somebody has rolled"
            " it back or deleted them. Run the rollout again to start from step 1."
        )
    return note


def with_progress(cluster: Cluster, **changes: object) -> Cluster:
    return with_rollout_note(cluster, note_of(cluster), **changes)


def with_rollout_finished(cluster: Cluster) -> Cluster:
    entry = FinishedRollout(**{**vars(note_of(cluster)), "step": DRILLS + 1})
    return replace(cluster, notes=cluster.notes.drop(Rollout).put(entry))


def with_rollout_note(cluster: Cluster, note: Rollout, **changes: object) -> Cluster:
    notes = cluster.notes.drop(FinishedRollout).put(Rollout(**{**vars(note), **changes}))
    return replace(cluster, notes=notes)


def with_rollout_reopened(cluster: Cluster, policy_asks: bool) -> Cluster:
    """Lift the stop, and go back to the step that switches the balancer on and observes it."""
    lifted = replace(cluster, notes=cluster.notes.drop(Stop))
    note = rollout_note(cluster)
    if note is None or cluster.crs.balancing or cluster.notes.get(Pause):
        return lifted
    if note.stays_off:
        return with_rollout_note(lifted, note, step=PILOT, stays_off="") if policy_asks else lifted
    step = min(note.step, FULL_SCOPE)
    return with_rollout_note(lifted, note, step=step, balancer_on=False, observing_since=None)
