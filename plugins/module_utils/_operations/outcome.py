"""What a change did, or in check mode would do, as a module's result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .._model.cluster import Cluster
from .._model.forecast import Move
from .._policy.writes import Write


@dataclass(frozen=True)
class Outcome:
    before: Cluster
    after: Cluster  # as read back; in check mode, as predicted
    writes: Sequence[Write] = ()
    expected_moves: Sequence[Move] = ()

    @property
    def changed(self) -> bool:
        return bool(self.writes)

    def as_result(self) -> dict[str, Any]:
        return {
            "changed": self.changed,
            "writes": [write.as_dict() for write in self.writes],
            "expected_moves": [
                {"sid": move.sid, "source": move.source, "target": move.target, "how": move.how}
                for move in self.expected_moves
            ],
        }


def diff_of(writes: Iterable[Write]) -> dict[str, Any]:
    """Each object as it was before the first write to it, and after the last."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    for write in writes:
        key = "crs" if write.kind == "options" else f"{write.kind} {write.name}"
        fields = write.as_dict()
        before.setdefault(key, fields["before"])
        after[key] = fields["after"]
    differing = [key for key in before if before[key] != after[key]]
    return {
        "before": {key: before[key] for key in differing if before[key]},
        "after": {key: after[key] for key in differing if after[key]},
    }
