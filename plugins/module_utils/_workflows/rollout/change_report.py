"""The report's head during a rollout: first what is planned, then what has been done."""

from __future__ import annotations

from dataclasses import replace

from ..._analysis.approval.plan import ChangePlan
from ..._analysis.report.change import back_out, kinds
from ..._analysis.report.change.document import BackOut, Change
from ..._analysis.report.load_forecast import as_rolled_out
from ..._analysis.report.rollout import rollout_section
from ..._analysis.rollout.progress import rollout_note
from ..._analysis.rollout.state import State
from ..._model.cluster import Cluster
from ..._model.config import Crs
from ..._operations.files.report import save_section, section_of_this_run
from ..._operations.module.session import Session
from ..change_report import invocation, report_change
from .writer import RolloutWriter


def describe_plan(session: Session, simulated: RolloutWriter, draft: ChangePlan) -> Change:
    """The assessment gets the same moves, so that the report has one forecast."""
    have, end, moves = simulated.real_cluster, simulated.cluster, simulated.simulated_moves
    if assessment := section_of_this_run(session, have, "assessment"):
        save_section(session, have, "assessment", as_rolled_out(assessment, end, moves))
    undo = _back_out(session, have, simulated.state, upgrades=bool(draft.nodes))
    return kinds.of_rollout_plan(have, end, draft, moves, assessment.get("findings", ()), undo)


def report_progress(writer: RolloutWriter, plan_id: str | None) -> None:
    session, state = writer.session, writer.state
    cluster = replace(writer.cluster, time=None)  # a step may have taken a day
    section = rollout_section(cluster, state)
    if rollout_note(cluster) is None:
        save_section(session, cluster, "rollout", section)
        return
    undo = _back_out(session, cluster, state, upgrades=False)
    change = kinds.of_rollout_so_far(cluster, state, section["steps"], undo)
    report_change(session, cluster, replace(change, plan_id=plan_id), rollout=section)


def _back_out(session: Session, cluster: Cluster, state: State, upgrades: bool) -> BackOut:
    return back_out.of_rollout(
        invocation(session),
        has_baseline=state.baseline is not None or rollout_note(cluster) is None,
        was_on=(Crs(state.baseline["crs"]) if state.baseline else cluster.crs).balancing,
        upgrades=upgrades,
    )
