"""What a rebalancing run decided, as its result and as its section of the report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._model.phrases import count
from ..._model.report import ReportSection, Status, StepReport
from ..planner.moves import Plan, PlannedMove, migrations


@dataclass
class Record:
    acting: bool
    held_back: list[str] = field(default_factory=list)
    plan: Plan | None = None  # as it was at the start
    latest: Plan | None = None  # what was left of it, on the last figures that were read
    made: list[PlannedMove] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    failure: str | None = None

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
        moves = self.made if self.acting or self.plan is None else self.plan.moves
        end = self.latest and (self.latest.start if self.acting else self.latest.end)
        return {
            "summary": self.summary,
            "moves": [move.as_dict() for move in moves],
            "imbalance": self.plan and self.plan.start.imbalance,
            "final_imbalance": end and end.imbalance,
            "reached": end and end.on_target,
            "held_back": self.held_back,
            "obstacles": list(self.plan.obstacles) if self.plan else [],
            "decisions": self.decisions,
        }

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
    loads = [
        [node, f"{100 * load:.0f} %", f"{100 * after.loads[node]:.0f} %"]
        for node, load in before.loads.items()
    ]
    tables = [{"title": "Load", "columns": ["Node", "Before", "After the plan"], "rows": loads}]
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
