"""What windows and rolling work share: their notes, and the wait for a cluster that holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.id_ranges import pack_ids, unpack_ids
from ..._model.notes import Claim, NodeWork
from ..module.run_id import this_run
from ..module.session import Session
from .converge import WriteResult, converge


def update_notes(session: Session, change: Callable[[Cluster], Cluster]) -> WriteResult:
    """Notes and the balancer's switch. What the balancer does once it is back is its own affair."""
    return converge(session, change, allow_restarts=True)


def note(session: Session, work: NodeWork) -> None:
    """Bring this run's own note of rolling work up to date."""

    def change(cluster: Cluster) -> Cluster:
        held_work(cluster)
        return replace(cluster, notes=cluster.notes.put(work))

    update_notes(session, change)


def forget(session: Session, kind: type[Claim]) -> None:
    """Drop this run's own note of that kind, and no other run's."""

    def change(cluster: Cluster) -> Cluster:
        entry = cluster.notes.get(kind)
        is_own = entry is not None and entry.run == this_run()
        return replace(cluster, notes=cluster.notes.drop(kind)) if is_own else cluster

    update_notes(session, change)


def held_work(cluster: Cluster) -> NodeWork:
    work = cluster.notes.get(NodeWork)
    if work is None or work.run != this_run():
        raise RefusedError(
            "This run does not hold the cluster's note of rolling work: another run has taken it,"
            " or it was deleted from Datacenter > Notes. It stops, so that two runs never overlap."
        )
    return work


def packed(cluster: Cluster, sids: Iterable[str], earlier: str = "") -> str:
    return pack_ids([*unpack_ids(earlier), *(cluster.guests[sid].vmid for sid in sids)])


def unpacked(cluster: Cluster, ranges: str) -> list[str]:
    """Those of the guests that still exist."""
    vmids = unpack_ids(ranges)
    return sorted(sid for sid, guest in cluster.guests.items() if guest.vmid in vmids)
