"""Keeps a plan from making the loss of a node worse than it is."""

from __future__ import annotations

from functools import cached_property

from ..._model.capacity import FailoverSettings
from ..._model.phrases import listing
from ..failover import failover
from .board import Board

# One check costs about (guests + _OVERHEAD) * (nodes + _OVERHEAD) of these.
_WORK = 600_000
_OVERHEAD = 10


class Safety:
    """Judges later states against the first, and counts the work that this takes."""

    def __init__(self, start: Board, settings: FailoverSettings) -> None:
        self._start, self._settings = start, settings
        self.on = start.limits.protect_failover
        cluster = start.cluster
        size = (len(cluster.guests) + _OVERHEAD) * (len(cluster.nodes) + _OVERHEAD)
        self.checks_left = max(1, _WORK // size)

    def why_unsafe(self, board: Board) -> str | None:
        if not self.on:
            return None
        self.checks_left -= 1
        # The first state is judged only now: a large cluster with room to spare never needs it.
        if newly := [node for node in self._fatal(board) if node not in self._fatal_already]:
            return f"the cluster would no longer survive the loss of {listing(newly)}"
        return None

    @cached_property
    def _fatal_already(self) -> list[str]:
        return self._fatal(self._start)

    def _fatal(self, board: Board) -> list[str]:
        losses = failover(board.cluster, self._settings, board.mobility)
        return [node for node, loss in losses.items() if loss.survived is False]
