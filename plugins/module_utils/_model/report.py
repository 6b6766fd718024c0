"""What a step or a drill has to tell, in the shape that the report draws."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal["done", "observing", "failed", "simulated", "planned", "pending"]


@dataclass
class StepReport:
    name: str
    number: int | None = None
    status: Status = "done"
    summary: str = ""
    notes: list[str] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    indicators: Mapping[str, Any] | None = None
    moves: Sequence[Mapping[str, str]] = ()  # that were made, outside an observation

    def table(self, title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        if filled := [list(row) for row in rows]:
            self.tables.append({"title": title, "columns": list(columns), "rows": filled})

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value or key != "moves"}

    def as_short_dict(self) -> dict[str, Any]:
        """Without the number and the indicators, where it has none."""
        return {key: value for key, value in self.as_dict().items() if value is not None}


@dataclass(frozen=True)
class ReportSection:
    """What one playbook did. The steps are mappings, as the rollout's state stores them."""

    title: str
    summary: str
    steps: Sequence[Mapping[str, Any]]

    def as_dict(self) -> dict[str, Any]:
        return {"title": self.title, "summary": self.summary, "steps": list(self.steps)}
