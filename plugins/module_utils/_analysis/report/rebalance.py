"""What a rebalancing run decided, as its result and as its section of the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.phrases import count, listing
from ..._model.report import ReportSection, Status, StepReport
from ..planner.moves import Plan, PlannedMove, migrations
from .change import risks
from .change.document import BackOut, Change
from .change.document import Status as ChangeStatus
from .change.guests import Certainty, GuestChange, of_move
from .memory import memory_use

REBALANCE = "rebalance"


@dataclass
class Record:
    acting: bool
    held_back: list[str] = field(default_factory=list)
    plan: Plan | None = None  # as it was at the start
    latest: Plan | None = None  # what was left of it, on the last figures that were read
    made: list[PlannedMove] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    failure: str | None = None
    begun: PlannedMove | None = None  # and not seen through
    moved_back: bool = False

    @property
    def moves(self) -> Sequence[PlannedMove]:
        return self.made if self.acting or self.plan is None else self.plan.moves

    @property
    def summary(self) -> str:
        parts = []
        if self.made:
            parts.append(f"Made {count(migrations(self.made), 'migration')}.")
            if self.plan and self.latest and not self.failure:
                before, after = self.plan.start.imbalance, self.latest.start.imbalance
                parts.append(f"Imbalance went from {before:.1f} % to {after:.1f} %.")
                if self.latest.start.limits.repairs and self.latest.start.on_target:
                    parts.append("The loss of each node is survived.")
        elif self.plan and not self.failure and not (self.acting and self.plan.moves):
            parts.append(self.plan.summary)
        else:
            parts.append("No move was completed." if self.failure else "Nothing was moved.")
        if self.held_back and not self.failure:
            parts += ["Held back:", *self.held_back]
        return " ".join(filter(None, [*parts, self.failure]))

    def as_result(self) -> dict[str, Any]:
        end = self.latest and (self.latest.start if self.acting else self.latest.end)
        return {
            "summary": self.summary,
            "moves": [move.as_dict() for move in self.moves],
            "imbalance": self.plan and self.plan.start.imbalance,
            "final_imbalance": end and end.imbalance,
            "reached": end and end.on_target,
            "held_back": self.held_back,
            "obstacles": list(self.plan.obstacles) if self.plan else [],
            "decisions": self.decisions,
        }

    def as_change(self, cluster: Cluster, undo: BackOut) -> Change:
        guests = list(_guests(cluster, self.moves, "done" if self.acting else "will"))
        if self.begun:
            back = replace(self.begun, source=self.begun.target, target=self.begun.source)
            moves = [self.begun, back] if self.moved_back else [self.begun]
            guests += _guests(cluster, moves, "done" if self.moved_back else "failed")
        end = self.plan.end if self.plan and self.moves and not self.acting else None
        found = list(risks.of_memory(cluster, end.cluster if end else None))
        if end:
            found += [*risks.of_guests(cluster, guests), *risks.of_losses(cluster, end.losses)]
        changes = [self.summary] if self.moves and not self.failure else []
        if spreads := dict.fromkeys(move.spread for move in self.moves if move.spread):
            changes.append(f"Guests change zone in the rules of the spread {listing(spreads)}.")
        if self.moves and cluster.crs.balancing:
            changes.append("Proxmox's balancer is paused meanwhile.")
        status: ChangeStatus = "failed" if self.failure else "done" if self.acting else "planned"
        remark = "" if changes else self.summary
        return Change(REBALANCE, status, changes, guests, found, undo, remark=remark)

    def as_section(self) -> dict[str, Any]:
        held = "They hold every move back." if self.held_back else "None holds a move back."
        steps = [
            _step("Guard rails", "pending" if self.held_back else "done", held, self.held_back)
        ]
        if plan := self.plan:
            tables = [*_move_table("Planned moves", list(plan.moves)), *_outlook(plan)]
            status: Status = "planned" if plan.moves and not self.made else "done"
            steps.append(_step("Plan", status, plan.summary, list(plan.obstacles), tables))
        if self.decisions or self.failure:
            status = "failed" if self.failure else "done"
            tables = _move_table("Moves made", self.made)
            steps.append(_step("Decisions", status, self.summary, self.decisions, tables))
        return ReportSection("Rebalancing", self.summary, steps).as_dict()


def _guests(
    cluster: Cluster, moves: Sequence[PlannedMove], certainty: Certainty
) -> Iterator[GuestChange]:
    for move in moves:
        for sid in move.sids:
            way = {"sid": sid, "source": move.source, "target": move.target}
            yield of_move(cluster, way, certainty, REBALANCE)


def _step(
    name: str, status: Status, summary: str, notes: list[str], tables: list[Any] | None = None
) -> dict[str, Any]:
    step = StepReport(name, status=status, summary=summary, notes=notes, tables=tables or [])
    return step.as_short_dict()


def _move_table(title: str, moves: list[PlannedMove]) -> list[dict[str, Any]]:
    rows = [[m.label, m.source, m.target, m.reason, f"{m.imbalance:.1f} %"] for m in moves]
    columns = ["Guest", "From", "To", "Reason", "Imbalance after"]
    return [{"title": title, "columns": columns, "rows": rows}] if rows else []


def _outlook(plan: Plan) -> list[dict[str, Any]]:
    before, after = plan.start, plan.end
    memory = memory_use(before.cluster), memory_use(after.cluster)
    loads = [
        [node, *(f"{100 * side.loads[node]:.0f} %" for side in (before, after))]
        + [f"{side.get(node, 0):.0f} %" for side in memory]
        for node in sorted(before.loads, key=lambda node: -before.loads[node])
    ]
    columns = ["Node", "Before", "After the plan", "Memory before", "Memory after"]
    tables = [{"title": "Load", "columns": columns, "rows": loads}]
    for state in plan.spreads:
        was, will_be = state.standing(before.cluster), state.standing(after.cluster)
        tables.append(
            {
                "title": f"Running guests of spread {state.spread.name}",
                "columns": ["Zone", "Before", "After the plan"],
                "rows": [[zone, str(was[zone]), str(will_be[zone])] for zone in was],
            }
        )
    return tables
