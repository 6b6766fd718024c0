"""Keeps the report's head up to date while the nodes take their turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._analysis.approval.plan import Impact, action_of_move
from ..._analysis.report.change.back_out import after_node_work
from ..._analysis.report.change.document import SECTION, Change, Risk
from ..._analysis.report.change.guests import of_impacts
from ..._analysis.report.change.risks import of_memory
from ..._model.cluster import Cluster
from ..._model.notes import NodeWork
from ..._model.phrases import listing
from ..._operations.files.report import section_of_this_run
from ..._operations.module.session import Session
from ..._operations.read.lists import read_versions
from ..change_report import only_for_the_report, report_change

_TURNS, _STRAYS = "nodes yet to return", "guests that did not return"


def report_begun(session: Session, cluster: Cluster, change: Change, nodes: Sequence[str]) -> None:
    session.memory.keep(_TURNS, list(nodes))
    session.memory.keep(_STRAYS, [])
    report_change(session, cluster, change)


def report_drained(
    session: Session, cluster: Cluster, node: str, moved: Mapping[str, str], down: Sequence[str]
) -> None:
    """What happened takes the place of what was forecast."""
    if not (change := _under_way(session, cluster)):
        return
    forecast = {one.sid: one.target for one in change.guests if one.source == node}
    for sid, target in moved.items():
        if forecast.get(sid) != target:
            instead = f"not to {forecast[sid]} as forecast" if forecast.get(sid) else "unforeseen"
            session.say(f"{cluster.label(sid)} went to {target}, {instead}.")
    impacts = [
        *(
            Impact(s, action_of_move(cluster.guests[s]), "drain", node, to)
            for s, to in moved.items()
        ),
        *(Impact(sid, "shutdown", "drain", node) for sid in down),
    ]
    done = [one for one in change.guests if one.certainty == "done"]
    due = (one for one in change.guests if one.certainty != "done")
    ahead = [one for one in due if one.source != node or one.action == "start"]
    guests = [*done, *of_impacts(cluster, impacts, "done"), *ahead]
    report_change(session, cluster, replace(change, guests=guests))


def report_booted(session: Session, cluster: Cluster, node: str) -> None:
    if not (change := _under_way(session, cluster)):
        return
    guests = [
        replace(one, certainty="done") if (one.source, one.action) == (node, "start") else one
        for one in change.guests
    ]
    if guests != list(change.guests):
        report_change(session, cluster, replace(change, guests=guests))


def report_returned(session: Session, cluster: Cluster, node: str, strays: Sequence[str]) -> None:
    memory = session.memory
    if (turns := memory.recall(_TURNS)) is not None:
        memory.keep(_TURNS, [one for one in turns if one != node])
        told = [f"{cluster.labels(strays)} did not return to {node}."] if strays else []
        memory.keep(_STRAYS, [*memory.recall(_STRAYS), *told])


def report_ended(session: Session, cluster: Cluster) -> None:
    if not (change := _under_way(session, cluster)):
        return
    left = session.memory.recall(_TURNS)
    session.memory.keep(_TURNS, None)
    guests = [one for one in change.guests if one.certainty == "done"]
    if left:
        cut_off = (one for one in change.guests if one.source == left[0] and one not in guests)
        guests += [replace(one, certainty="may") for one in list(cut_off)]
        untouched = f" It did not touch {listing(left[1:], len(left))}." if left[1:] else ""
        change = replace(change, status="failed", remark=f"It stopped at {left[0]}.{untouched}")
    else:
        change = replace(change, status="done", back_out=after_node_work(change.back_out))
    with only_for_the_report(session):
        cluster = read_versions(session, cluster)
    # The risks that were forecast are past. These remain.
    risks = [
        *(Risk("warning", text) for text in session.memory.recall(_STRAYS)),
        *of_memory(cluster),
    ]
    if (work := cluster.notes.get(NodeWork)) and work.node and work.emptied:
        risks.insert(0, Risk("blocker", f"{work.node} is still out of service."))
    report_change(session, cluster, replace(change, guests=guests, risks=risks))


def _under_way(session: Session, cluster: Cluster) -> Change | None:
    """A drill, a drain and `recover` take the same steps, and have no such head."""
    if session.memory.recall(_TURNS) is None:
        return None
    section = section_of_this_run(session, cluster, SECTION)
    return Change.from_dict(section) if section else None
