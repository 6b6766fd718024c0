"""What a change did, or in check mode would do, as a module's result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .._model.cluster import Cluster
from .._model.errors import RefusedError
from .._model.forecast import Move
from .._model.phrases import count, listing
from .._policy.writes import Write


@dataclass(frozen=True)
class Outcome:
    before: Cluster
    after: Cluster  # as read back; in check mode, as predicted
    writes: Sequence[Write] = ()
    expected_moves: Sequence[Move] = ()
    unmet: Sequence[str] = ()  # which release, or what else, the cluster lacks for `pending`
    pending: Sequence[Write] = ()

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

    def require_whole(self, check_mode: bool, **result: Any) -> None:
        """Success would tell whoever runs this that a rule is in force when it is not."""
        if not self.unmet:
            return
        left = listing(dict.fromkeys(map(_subject, self.pending)), 20)
        made = f"The rest ({count(len(self.writes), 'write')}) {'would be' if check_mode else 'is'}"
        lines = [
            *self.unmet,
            f"Held back, with whatever is unsafe without it: {left}.",
            f"{made} done." if self.writes else "Nothing was written.",
            "Run again when the cluster is ready, or leave that out.",
        ]
        pending = [write.as_dict() for write in self.pending]
        details = {**self.as_result(), **result, "problems": self.unmet, "pending": pending}
        raise RefusedError("\n".join(lines), **details)


def _subject(write: Write) -> str:
    return "crs" if write.kind == "options" else f"{write.kind} {write.name}"


def diff_of(writes: Iterable[Write]) -> dict[str, Any]:
    """Each object as it was before the first write to it, and after the last."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    for write in writes:
        key, fields = _subject(write), write.as_dict()
        before.setdefault(key, fields["before"])
        after[key] = fields["after"]
    differing = [key for key in before if before[key] != after[key]]
    return {
        "before": {key: before[key] for key in differing if before[key]},
        "after": {key: after[key] for key in differing if after[key]},
    }
