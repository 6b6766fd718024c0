"""What windows and rolling work share: their notes, and the wait for a cluster that holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.notes import Entry, NodeWork, pack_ids, unpack_ids
from ..module.run_id import this_run
from ..module.session import Session
from .converge import WriteResult, converge


def update_notes(session: Session, change: Callable[[Cluster], Cluster]) -> WriteResult:
    """Notes and the balancer's switch. What the balancer does once it is back is its own affair."""
    return converge(session, change, allow_restarts=True)


def note(session: Session, entry: Entry) -> None:
    update_notes(session, lambda cluster: replace(cluster, notes=cluster.notes.put(entry)))


def forget(session: Session, kind: type[Entry]) -> None:
    update_notes(session, lambda cluster: replace(cluster, notes=cluster.notes.drop(kind)))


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
