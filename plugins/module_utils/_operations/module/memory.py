"""What a run remembers of one cluster, from task to task."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._model.claims import RENEWED, Work, claim_of, claims_in, without_claims
from ..._model.cluster import Cluster
from ..._model.config import Crs
from ..._model.lost_notes import with_remembered
from ..._model.notes import Notes, Stop
from .environment import MEMORY_VARIABLE
from .run_id import run_age, this_run

_CLOCK_SLACK = 60  # seconds by which another controller's clock may be ahead


class RunMemory:
    """Without the directory that the action plugin names, it lasts for one module call."""

    def __init__(self, cluster_key: str) -> None:
        folder = os.environ.get(MEMORY_VARIABLE)
        name = hashlib.sha256(cluster_key.encode()).hexdigest()[:16]
        self._path = Path(folder, f"evenkeel-{name}.json") if folder else None
        self._facts: dict[str, Any] = {}
        if self._path:
            with suppress(OSError, ValueError):
                self._facts = json.loads(self._path.read_bytes())
        self._began = time.time() - run_age()
        self.latest: Cluster | None = None
        self.notes_vanished = False
        self.has_no_crs = False  # confirmed, since an older node may hide it
        self.claims_seen: dict[Work, float] = {}  # since when each has not changed
        self.may_have_lapsed: Callable[[], bool] = lambda: True  # of a claim that is renewed

    def recall(self, name: str) -> Any:
        return self._facts.get(name)

    def keep(self, name: str, value: object) -> None:
        if self._facts.get(name) == value:
            return
        self._facts[name] = value
        if self._path:
            draft = self._path.with_suffix(f".{os.getpid()}")
            try:
                draft.write_text(json.dumps(self._facts))
                draft.replace(self._path)
            except OSError:
                # The run goes on with a full disk, and an old memory would be worse than none.
                with suppress(OSError):
                    self._path.unlink()

    @property
    def notes(self) -> Notes:
        return Notes(self.recall("notes") or {})

    def keep_notes(self, notes: Notes) -> None:
        at_work = any(claim.run == this_run() for claim in claims_in(notes))
        self.keep("notes", dict(notes.entries) if at_work else None)

    def with_own_notes(self, crs: Crs, notes: Notes) -> Notes:
        if not self.recall("notes"):
            return notes
        remembered, run = self.notes, this_run()
        if self.may_have_lapsed():
            # Then another run may have ended the claim rightly, and done its own work since.
            remembered = without_claims(
                remembered, lambda one: one.kind in RENEWED and not claim_of(notes, run, one.kind)
            )
        whole = with_remembered(notes, crs, remembered, run)
        self.notes_vanished |= whole != notes
        return whole

    def reading(self, cluster: Cluster) -> Cluster:
        """Every reading of the cluster passes here."""
        if self.recall("first_stop") is None:
            stop = cluster.notes.get(Stop)
            self.keep("first_stop", [stop.id] if stop else [])
        self.latest = replace(cluster, notes=self.with_own_notes(cluster.crs, cluster.notes))
        return self.latest

    def is_stopped(self, cluster: Cluster) -> bool:
        """Whether somebody has made an emergency stop since this run began."""
        stop = cluster.notes.get(Stop)
        if stop is None or stop.run == this_run():
            return False
        is_later = self._began < stop.at <= time.time() + _CLOCK_SLACK
        return is_later or [stop.id] != self.recall("first_stop")
