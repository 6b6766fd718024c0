"""The change of each playbook."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._model.cluster import Cluster
from ...._model.notes import STEP_NAMES
from ...._model.phrases import listing
from ...._model.snapshot import parse_resource, parse_rule
from ...._policy.document import Policy
from ...._policy.writes import stored_fields
from ...approval.impacts import of_policy
from ...approval.plan import APPLY, ROLLOUT, UPGRADE, ChangePlan, PlannedWrite
from ...approval.wording import write_rows
from ...approval.writes import CRS, writes_between
from ...audit.context import AuditContext
from ...capacity.drain import Drain
from ...rollout.ledger import Ledger, Stored
from ...rollout.state import State
from ..load_forecast import move_rows
from . import back_out, risks, summary
from .back_out import Invocation
from .document import BackOut, Change, Status
from .guests import GuestChange, Move, not_yet_named, of_impacts, of_move

AUDIT, ROLLBACK = "audit", "rollback"
_AT_ONCE = (
    "This is the policy applied at once. A rollout writes the rules first and frees a pilot next,"
    " so it can lead to other moves; rollout --check names those."
)


def of_audit(have: Cluster, want: Cluster, assessment: Mapping[str, Any]) -> Change:
    """Without the moves of a balancer that is only supposed to be on."""
    writes, forecast = writes_between(have, want), assessment["forecast"]
    moves = [one for one in forecast["moves"] if not (one["by_balancer"] and forecast["supposed"])]
    guests = [one for one in of_impacts(have, of_policy(have, want)) if not one.target]
    guests += [of_move(have, move, "expected") for move in moves]
    found = [
        *risks.of_verdict(assessment["findings"]),
        *risks.of_guests(have, guests),
        *risks.of_memory(have, _memory_ahead(assessment) if moves else {}),
        *risks.of_settings(have, want),
    ]
    changes = list(summary.of_writes(have, writes))
    remark = _AT_ONCE if writes and guests else ""
    if len(moves) < len(forecast["moves"]):
        remark = f"{remark} The balancer stays off, so its moves further down are not made.".strip()
    undo = back_out.ONLY_READ if writes else back_out.NOTHING
    return Change(AUDIT, "proposed", changes, guests, found, undo, remark=remark)


def of_apply(
    have: Cluster, want: Cluster, draft: ChangePlan, policy: Policy, status: Status, undo: BackOut
) -> Change:
    if not draft.writes:
        return Change(APPLY, status, risks=list(risks.of_memory(have)), back_out=undo)
    context = AuditContext(have, want, policy)
    ahead = context.balancing
    guests = of_impacts(have, draft.impacts)
    guests += not_yet_named(have, guests, move_rows(want, ahead) if ahead else ())
    found = [
        *risks.of_guests(have, guests),
        *risks.of_losses(have, context.losses),
        risks.NEEDS_UNREAD,
        *risks.of_memory(have, ahead.after if ahead else {}),
        *risks.of_settings(have, want),
    ]
    changes = list(summary.of_writes(have, draft.writes))
    return Change(APPLY, status, changes, guests, found, undo, _rows(have, draft.writes))


def of_node_work(
    cluster: Cluster, draft: ChangePlan, drains: Sequence[Drain], status: Status, run: Invocation
) -> Change:
    guests = of_impacts(cluster, draft.impacts)
    found = [
        *risks.of_guests(cluster, guests),
        *risks.of_drains(cluster, drains, draft.reboot != "never"),
        *risks.of_memory(cluster),
    ]
    undo = back_out.of_node_work(run, upgrades=draft.kind == UPGRADE, has_tasks=bool(draft.tasks))
    changes = list(summary.of_plan(cluster, draft))
    return Change(draft.kind, status, changes, guests, found, undo if drains else back_out.NOTHING)


def of_rollout_plan(
    have: Cluster,
    end: Cluster,
    draft: ChangePlan,
    forecast: Sequence[Move],
    findings: Sequence[Mapping[str, Any]],
    undo: BackOut,
) -> Change:
    guests = of_impacts(have, draft.impacts)
    guests += not_yet_named(have, guests, forecast)
    kinds = {(one["id"], one["severity"]) for one in findings}
    found = [
        *risks.of_findings(findings),
        *risks.of_guests(have, guests),
        *risks.of_drills(draft),
        *risks.of_memory(have, end),
        *risks.of_settings(have, end, fencing_told=("blast-radius", "warning") in kinds),
    ]
    changes = list(summary.of_plan(have, draft))
    return Change(
        ROLLOUT, "planned", changes, guests, found, back_out.NOTHING if draft.is_empty else undo
    )


def of_rollout_so_far(
    cluster: Cluster, state: State, steps: Sequence[Mapping[str, Any]], undo: BackOut
) -> Change:
    """`steps` are those of the report's section."""
    writes = list(_written(state.ledger))
    left = [one for one in steps if one["status"] not in ("done", "simulated")]
    status: Status = "under way" if left else "done"
    if any(one["status"] == "failed" for one in left):
        status = "failed"
    to_come = listing(f"step {one['number']} ({STEP_NAMES[one['number']]})" for one in left)
    remarks = [
        f"Still to come: {to_come}." if left else "",
        "Its earlier writes are not listed, as its state is not here." * state.baseline_lost,
        "Moves outside step 3 and the observations, as in a drill, are not listed.",
    ]
    guests = [one for step in steps for one in _moved_in(cluster, step)]
    found = [*risks.of_memory(cluster), *risks.of_balancer(cluster)]
    changes = list(summary.of_writes(cluster, writes))
    remark = " ".join(filter(None, remarks))
    return Change(ROLLOUT, status, changes, guests, found, undo, _rows(cluster, writes), remark)


def of_rollback(have: Cluster, end: Cluster) -> Change:
    writes, guests = writes_between(have, end), of_impacts(have, of_policy(have, end))
    found = [*risks.of_guests(have, guests), *risks.of_settings(have, end), *risks.of_memory(end)]
    changes = list(summary.of_writes(have, writes))
    undo = back_out.AFTER_ROLLBACK if writes else back_out.NOTHING
    return Change(ROLLBACK, "done", changes, guests, found, undo, _rows(have, writes))


def _rows(cluster: Cluster, writes: Sequence[PlannedWrite]) -> list[list[str]]:
    deletions_first = sorted(writes, key=lambda one: (one.after is not None, one.kind != "options"))
    return [list(row) for row in write_rows(deletions_first, cluster.label)]


def _memory_ahead(assessment: Mapping[str, Any]) -> dict[str, float]:
    if assessment["forecast"]["supposed"]:
        return {}
    figures = ((row["node"], row["forecast"].get("memory")) for row in assessment["loads"])
    return {node: used for node, used in figures if used is not None}


def _written(ledger: Ledger) -> Iterator[PlannedWrite]:
    def fields(kind: str, row: Stored) -> Stored:
        parse = parse_rule if kind == "rule" else parse_resource
        return None if row is None else stored_fields(parse(row))

    for (kind, name), entry in ledger.made.items():
        if kind == "crs":
            yield PlannedWrite(*CRS, entry.before, entry.ours)
        else:
            yield PlannedWrite(kind, name, fields(kind, entry.before), fields(kind, entry.ours))


def _moved_in(cluster: Cluster, step: Mapping[str, Any]) -> Iterator[GuestChange]:
    yield from (of_move(cluster, move, "done", "policy") for move in step.get("moves") or ())
    for move in (step.get("indicators") or {}).get("migrations", ()):
        if move["ok"] is not None:
            cause = "balancer" if move["by_balancer"] else "others"
            yield of_move(cluster, move, "done" if move["ok"] else "failed", cause)
