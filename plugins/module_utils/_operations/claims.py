"""What windows and rolling work share: their notes, and the wait for a cluster that holds."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from .._analysis.readiness import absences
from .._model.cluster import ROUND_SECONDS, Cluster
from .._model.errors import RefusedError
from .._model.maintenance import NodeWork
from .._model.notes import Entry, pack_ids, unpack_ids
from .._policy.values import is_blank, read_duration
from .converge import Outcome, converge
from .read import cluster_time, read_cluster
from .runs import this_run
from .session import Session
from .waiting import wait_for, wait_for_cluster

STEADY_SECONDS = 3 * ROUND_SECONDS


def write_options(session: Session, change: Callable[[Cluster], Cluster]) -> Outcome:
    """Notes and the balancer's switch. What the balancer does once it is back is its own affair."""
    return converge(session, change, allow_restarts=True)


def note(session: Session, entry: Entry) -> None:
    write_options(session, lambda cluster: replace(cluster, notes=cluster.notes.put(entry)))


def forget(session: Session, kind: type[Entry]) -> None:
    write_options(session, lambda cluster: replace(cluster, notes=cluster.notes.drop(kind)))


def read_timeout(value: object, default: int) -> int:
    return default if is_blank(value) else read_duration(value, "timeout")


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


def reach(session: Session, timeout: float, *gather: str) -> Cluster:
    """Read the cluster after work that may have taken the API with it."""
    return wait_for_cluster(session, "the API", lambda _cluster: None, timeout, *gather)


def refuse_for(obstacles: list[str], headline: str) -> None:
    if obstacles:
        raise RefusedError("\n- ".join([headline, *obstacles]), obstacles=obstacles)


def wait_until_steady(
    session: Session,
    timeout: float,
    excused: Collection[str] = (),
    also: Callable[[Cluster], list[str]] = lambda _cluster: [],
) -> None:
    """A network that has just come back often goes again, so it has to hold for three rounds."""
    whole_since: int | None = None

    def look() -> str | None:
        nonlocal whole_since
        # Forgotten first, so that an answer that never comes starts the count again.
        since, whole_since = whole_since, None
        before = cluster_time(session)
        cluster = read_cluster(session)
        if missing := absences(cluster, excused) or also(cluster):
            return "; ".join(missing)
        if since is not None and before - since >= STEADY_SECONDS:
            return None
        whole_since = cluster_time(session) if since is None else since
        return "they are there, but not yet for three rounds"

    wait_for(session, "quorum and every node to hold for three HA rounds", look, timeout)
