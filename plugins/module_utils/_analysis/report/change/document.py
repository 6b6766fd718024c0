"""The head of the report: one change, as a change board has to see it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ...audit.finding import SEVERITIES, Severity
from .guests import GuestChange, tally, worst_first

SECTION = "change"
# An audit only proposes. From "under way" on, the cluster has been touched.
Status = Literal["proposed", "planned", "under way", "done", "failed"]
BEGUN = ("under way", "done", "failed")


@dataclass(frozen=True)
class Risk:
    severity: Severity
    text: str
    finding: str | None = None  # the id of the audit's finding that it repeats


@dataclass(frozen=True)
class Command:
    purpose: str
    command: str  # for a shell


@dataclass(frozen=True)
class BackOut:
    commands: Sequence[Command] = ()
    limits: Sequence[str] = ()  # what they do not undo, or why there is none


@dataclass(frozen=True)
class Change:
    playbook: str
    status: Status
    changes: Sequence[str] = ()  # sentences
    guests: Sequence[GuestChange] = ()
    risks: Sequence[Risk] = ()
    back_out: BackOut = field(default_factory=BackOut)
    writes: Sequence[Sequence[str]] = ()  # object and change, where no other section lists them
    remark: str = ""  # why it failed, or what is still to come
    policy_hash: str | None = None
    plan_id: str | None = None
    plan_file: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return {
            **asdict(self),
            "guests": [one.as_dict() for one in worst_first(self.guests)],
            "guest_summary": tally(self.guests),
            "risks": [asdict(risk) for risk in self._gravest_first()],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Change:
        plain = {key: data[key] for key in cls.__dataclass_fields__}
        commands = [Command(**row) for row in data["back_out"]["commands"]]
        parsed: dict[str, Any] = {
            "guests": [GuestChange.from_dict(row) for row in data["guests"]],
            "risks": [Risk(**row) for row in data["risks"]],
            "back_out": BackOut(commands, data["back_out"]["limits"]),
        }
        return cls(**plain | parsed)

    def advice_lines(self) -> Iterator[str]:
        """For whoever approves a job in AWX, which keeps no report."""
        risks = () if self.status in BEGUN else self._gravest_first()
        yield from (
            f"Risk: {one.text}" for one in risks if one.severity != "info" and not one.finding
        )
        yield from (f"{one.purpose}: {one.command}" for one in self.back_out.commands)
        if self.back_out.commands:
            yield from (f"  {limit}" for limit in self.back_out.limits)

    def _gravest_first(self) -> list[Risk]:
        return sorted(self.risks, key=lambda risk: SEVERITIES.index(risk.severity))
