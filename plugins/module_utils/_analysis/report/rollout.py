"""Where a rollout stands, for the terminal, the report and the next job of a workflow."""

from __future__ import annotations

from typing import Any

from ..._model.cluster import Cluster
from ..._model.load import cluster_imbalance
from ..._model.notes import DRILLS, STEP_NAMES, Pause, Stop
from ..._model.phrases import percent
from ..._model.report import ReportSection, StepReport
from ..rollout.progress import next_step, rollout_note
from ..rollout.settings import RolloutOptions
from ..rollout.state import State
from ..rollout.wanted import describe_crs


def headline(cluster: Cluster, simulated: bool = False) -> str:
    note = rollout_note(cluster)
    if simulated:
        return "That is the plan. Nothing was written."
    if note is None:
        return "The rollout has not written to the cluster."
    if note.step <= DRILLS:
        stage = "is next" if note.observing_since is None else "is observing"
        return f"The rollout is not done: step {note.step} ({STEP_NAMES[note.step]}) {stage}."
    if note.stays_off:
        return f"The rollout is finished, with the balancer off: {note.stays_off}."
    if (pause := cluster.notes.get(Pause)) and not cluster.notes.get(Stop):
        return f"The rollout is finished. The balancer is paused until {pause.owner} resumes it."
    if not cluster.crs.balancing:
        why = "an emergency stop stands" if cluster.notes.get(Stop) else "it was switched off since"
        return f"The rollout is finished, but the balancer is off: {why}."
    return (
        f"The rollout is finished. The balancer is on ({describe_crs(cluster.crs)}), and the"
        f" imbalance is {percent(cluster_imbalance(cluster))}."
    )


def status_of(cluster: Cluster, state: State, settings: RolloutOptions) -> dict[str, Any]:
    note = rollout_note(cluster)
    due = _first_not_done(cluster, state)
    until = settings.observed_until(note) if note and note.observing_since is not None else None
    return {
        "step": min(due, DRILLS),
        "done": due > settings.span.last,
        "finished": due > DRILLS,
        "observing": until is not None,
        "run_again_at": until,
    }


def rollout_section(cluster: Cluster, state: State) -> dict[str, Any]:
    due = _first_not_done(cluster, state)
    steps = []
    for number, name in STEP_NAMES.items():
        told = state.steps.get(number)
        if number < due and (told is None or told["status"] not in ("done", "simulated")):
            told = StepReport(
                name, number, summary="Done by a run whose state is not here."
            ).as_dict()
        elif told is None or (number >= due and told["status"] in ("done", "simulated")):
            told = StepReport(name, number, "pending").as_dict()
        steps.append(told)
    return ReportSection("Rollout", headline(cluster), steps).as_dict()


def _first_not_done(cluster: Cluster, state: State) -> int:
    if rollout_note(cluster):
        return next_step(cluster)
    unproven = (n for n in (1, 2) if state.steps.get(n, {}).get("status") != "done")
    return next(unproven, next_step(cluster))
