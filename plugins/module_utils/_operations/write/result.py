"""What a change did, or in check mode would do, as a module's result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.phrases import count, listing
from ..._model.scheduler.move import Move
from ..._policy.writes import Write, subject_of


@dataclass(frozen=True)
class WriteResult:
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
        left = listing(dict.fromkeys(map(subject_of, self.pending)), 20)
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
