"""Switch the balancer off for a while. The note and the switch change in one request."""

from __future__ import annotations

from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE
from ..._model.notes import RECOVERY, NodeWork, Pause, Stop
from ..module.run_id import is_over
from ..module.session import Session
from ..read.lists import cluster_time
from .notes import update_notes


def pause_balancer(session: Session, owner: str, run: str) -> bool:
    """Return whether anything changed. `run` is `this_run()`, or "" to outlast the run."""
    pause = Pause(owner, run, cluster_time(session))
    return update_notes(session, lambda cluster: with_pause(cluster, pause)).changed


def resume_balancer(session: Session, owner: str, run: str | None = None) -> bool:
    """End that owner's pause (any run's, if none is given). Return whether anything changed."""
    return update_notes(session, lambda cluster: without_pause(cluster, owner, run)).changed


def with_pause(cluster: Cluster, pause: Pause) -> Cluster:
    """A Pause says that the balancer was on, so one is noted only when it is, or inherited."""
    earlier = cluster.notes.get(Pause)
    orphaned = earlier is not None and is_over(earlier)
    if not cluster.crs.auto_rebalance and not (orphaned and pause.run):
        return cluster
    return replace(cluster, crs=cluster.crs.switched_off(), notes=cluster.notes.put(pause))


def without_pause(cluster: Cluster, owner: str, run: str | None = None) -> Cluster:
    pause = cluster.notes.get(Pause)
    if pause is None or pause.owner != owner or run not in (None, pause.run):
        return cluster
    notes = cluster.notes.drop(Pause)
    if notes.get(Stop):
        return replace(cluster, notes=notes)
    work = notes.get(NodeWork)
    if work and not is_over(work) and work.run != pause.run and work.owner != RECOVERY:
        # That run found the balancer paused and counts on it, so it inherits the pause.
        return replace(cluster, notes=notes.put(Pause(work.owner, work.run, work.since)))
    return replace(cluster, crs=cluster.crs.updated({AUTO_REBALANCE: True}), notes=notes)
