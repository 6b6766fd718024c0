"""The claim of node work, with the balancer's pause that goes with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._analysis.capacity.drain import Drain
from ..._model.claims import CONFLICTS, NODE_WORK
from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.notes import RECOVER, NodeWork, Pause
from ..._operations.module.run_id import describe, is_over, this_run
from ..._operations.module.session import Session
from ..._operations.write.claims import Rivals, claiming
from ..._operations.write.notes import packed, update_notes
from ..._operations.write.pause import with_pause, without_pause


def claim_nodes(
    session: Session,
    cluster: Cluster,
    wanted: set[str],
    drains: Sequence[Drain],
    owner: str,
    rivals: Rivals | None = None,
) -> None:
    shutdowns = packed(cluster, (one.sid for drain in drains for one in drain.by("shutdown")))
    restarts = packed(cluster, (sid for drain in drains for sid in drain.restarts))
    starts = packed(cluster, (sid for drain in drains for sid in drain.starts))

    def claimed(now: Cluster) -> Cluster:
        work = replace(
            work_to_claim(now, wanted, owner),
            since=cluster.time or 0,
            may_shut_down=shutdowns,
            may_restart=restarts,
            may_start=starts,
        )
        now = with_pause(now, Pause(owner, work.run, work.since))
        return replace(now, notes=now.notes.put(work))

    with claiming(session, rivals or Rivals(CONFLICTS[NODE_WORK]), claimed) as made:
        was_on = made.before.crs.auto_rebalance
    if was_on:
        session.say("Would pause the balancer." if session.check_mode else "Paused the balancer.")


def work_to_claim(cluster: Cluster, wanted: set[str], owner: str) -> NodeWork:
    """A run that is over hands on its notes, so that what it changed is never taken as given."""
    refuse_if_claimed(cluster)
    earlier = cluster.notes.get(NodeWork)
    if earlier is None or not earlier.node:
        return NodeWork(owner, this_run())
    if earlier.node not in wanted or earlier.returning:
        raise RefusedError(
            f"An earlier run did not finish with {earlier.node}. Run `{RECOVER}` first."
        )
    return replace(earlier, owner=owner, run=this_run(), ended=False)


def refuse_if_claimed(cluster: Cluster) -> None:
    run, earlier, pause = this_run(), cluster.notes.get(NodeWork), cluster.notes.get(Pause)
    if earlier and earlier.run != run and not is_over(earlier):
        raise RefusedError(f"Nodes are being worked on by {describe(earlier.owner, earlier.run)}.")
    if pause and pause.run not in ("", run) and not is_over(pause):
        raise RefusedError(f"The balancer is paused by {describe(pause.owner, pause.run)}.")


def put_away_leftovers(session: Session, owner: str) -> None:
    """Of a run that was killed between two nodes, for a rerun that may have no node left."""

    def change(cluster: Cluster) -> Cluster:
        work = cluster.notes.get(NodeWork)
        if work is None or work.node or work.owner != owner or not is_over(work):
            return cluster
        return without_pause(replace(cluster, notes=cluster.notes.drop(NodeWork)), owner, work.run)

    update_notes(session, change)
