"""Reads a period's indicators from the cluster, afterwards or as it goes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from ..._analysis.history.indicators import DiskLatency, Indicators, disk_latency
from ..._analysis.history.migrations import TASK_DELAY_SECONDS, ObservedMove
from ..._analysis.history.node_load import imbalance_over_time, node_figures, thinned
from ..._api.client import ApiError, UnreachableError
from ..._api.latency import read_disk_counters
from ..._api.metrics import read_node_series
from ..._model.activity import DiskCounters, ProbeResult
from ..._model.cluster import Cluster
from ..._model.history import Series
from ..._model.phrases import duration
from ..._policy.document import Policy
from ..module.session import Session
from .activity import ActivityLog
from .cluster import read_cluster
from .lists import cluster_time
from .observe_progress import Narrator
from .probes import run_probes, tolerating_deletions
from .waiting import WaitTimeout

LOOK_EVERY = 30  # seconds on the cluster's clock
SHORTEST_SLEEP = 0.5  # on ours
SPARE_SECONDS = 600  # beyond the period, before we give up on a clock that does not get there
GRACE_SECONDS = 300  # beyond the period, for a move that is still under way
UNREADABLE_LOOKS = 3  # a journal that is unreadable for fewer is a node's hiccup
LATENCY_SAMPLE = 20
CHART_POINTS = 180
_TIMEFRAMES = {"hour": 3000, "day": 23 * 3600, "week": 6.8 * 86400, "month": 29 * 86400}


def observe(
    session: Session, since: int, until: int | None = None, *, policy: Policy | None = None
) -> Indicators:
    """The period so far, where `until` is still ahead. The policy's probes run once, now."""
    cluster = read_cluster(session, "health")
    now = cluster.time or cluster_time(session)
    seen = _activity(ActivityLog(session, since), cluster, since, until, now)
    seen = _with_probes(seen, run_probes(cluster, policy))
    return _with_load(session, cluster, seen, now)


def watch(
    session: Session,
    since: int,
    until: int,
    *,
    policy: Policy | None = None,
    timeout: float | None = None,
    stop_when: Callable[[Indicators], bool] | None = None,
    earlier_probes: Iterable[ProbeResult] = (),
) -> Indicators:
    """Wait until the cluster's clock shows `until`, or `stop_when` is true of what was seen."""
    first = read_cluster(session, "health")
    began, started = time.monotonic(), first.time or cluster_time(session)
    timeout = timeout or max(0, until - started) + SPARE_SECONDS
    counters = _disk_counters(session, first, _busiest_vms(first))
    narrator = Narrator(session.say, since, until)
    seen = _with_probes(Indicators(since, since), earlier_probes)
    log = ActivityLog(session, since)
    cluster, now, unreadable = first, started, 0
    while True:
        try:
            earlier, now = now, cluster_time(session)
            cluster = replace(read_cluster(session), time=now, utc_offset=first.utc_offset)
        except (ApiError, UnreachableError) as error:
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
            state = f"the API does not answer ({error})"
            narrator.api_is_away(state)
        else:
            seen = _look(log, cluster, policy, seen, until, now)
            policy = policy and tolerating_deletions(policy)
            narrator.tell(seen)
            unreadable = 0 if seen.journal_complete else unreadable + 1
            conclusive = unreadable == 0 or unreadable >= UNREADABLE_LOOKS
            # A move that is under way at the end may yet fail, and that belongs to the period.
            grace = earlier < now < until + GRACE_SECONDS
            over = now >= until and not (grace and seen.under_way)
            if conclusive and (over or (stop_when and stop_when(seen))):
                break
            state = f"{duration(max(0, until - now))} to go on the cluster's clock"
        waited = time.monotonic() - began
        if waited > timeout:
            if seen.until >= until:
                break
            raise WaitTimeout("the observation to end", state, timeout)
        time.sleep(_sleep_seconds(now - started, waited, abs(until - now)))

    latency = _latency(session, first, cluster, counters)
    return replace(_with_load(session, cluster, seen, now), latency=latency)


def _look(
    log: ActivityLog,
    cluster: Cluster,
    policy: Policy | None,
    seen: Indicators,
    until: int,
    now: int,
) -> Indicators:
    fresh = _activity(log, cluster, seen.since, until, now)
    fresh = replace(fresh, probes_run=seen.probes_run, probe_failures=seen.probe_failures)
    return _with_probes(fresh, run_probes(cluster, policy))


def _sleep_seconds(cluster_elapsed: float, elapsed: float, remaining: float) -> float:
    """By the pace at which the cluster's clock has run so far, which need not be ours."""
    pace = max(1, cluster_elapsed / max(elapsed, 0.001))
    wanted = min(LOOK_EVERY, remaining) / pace
    return max(SHORTEST_SLEEP, min(wanted, elapsed))


def _activity(
    log: ActivityLog, cluster: Cluster, since: int, until: int | None, now: int
) -> Indicators:
    end = max(since, now if until is None else min(until, now))
    joined, unread = log.look(cluster, end, now)
    # A move that began while the nodes were being read is part of a period that is still open.
    last = end + TASK_DELAY_SECONDS if until is None else until
    migrations = [move for move in joined if since <= move.started <= last]
    return Indicators(
        since=since,
        until=end,
        planned_until=until,
        migrations=_with_last_targets(cluster, migrations) if end >= now else migrations,
        unread=unread,
        threshold=cluster.crs.threshold,
        names={sid: guest.name for sid, guest in cluster.guests.items() if guest.name},
        utc_offset=cluster.utc_offset,
    )


def _with_last_targets(cluster: Cluster, migrations: list[ObservedMove]) -> list[ObservedMove]:
    """A guest's last migration took it to where it is now."""
    latest = {move.sid: move for move in migrations}
    return [
        replace(move, target=guest.node)
        if move is latest[move.sid]
        and move.ok
        and move.target is None
        and (guest := cluster.guests.get(move.sid))
        and guest.node != move.source
        else move
        for move in migrations
    ]


def _with_probes(seen: Indicators, results: Iterable[ProbeResult]) -> Indicators:
    results = list(results)
    return replace(
        seen,
        probes_run=seen.probes_run + len(results),
        probe_failures=[*seen.probe_failures, *(result for result in results if not result.ok)],
    )


def _with_load(session: Session, cluster: Cluster, seen: Indicators, now: int) -> Indicators:
    timeframe = next((name for name, age in _TIMEFRAMES.items() if now - seen.since <= age), "year")
    history: dict[str, Series] = {}
    for name, node in cluster.nodes.items():
        if not node.offline:
            with suppress(ApiError, UnreachableError):  # its figures stay unknown
                if series := read_node_series(session.client, name, timeframe):
                    history[name] = series
    since, until = seen.since, seen.until
    settled = max((move.started + (move.seconds or 0) for move in seen.migrations), default=since)
    ends_now = now - until <= 10 * LOOK_EVERY
    nodes = [
        node_figures(node, history.get(name), since, until, settled, ends_now=ends_now)
        for name, node in sorted(cluster.nodes.items())
    ]
    points = imbalance_over_time(history[name] for name in history if cluster.nodes[name].online)
    lead_in = max(300, (until - since) // 20)
    shown = [point for point in points if since - lead_in <= point[0] <= until]
    return replace(seen, nodes=nodes, imbalance_history=thinned(shown, CHART_POINTS))


def _busiest_vms(cluster: Cluster) -> list[str]:
    running = [g for g in cluster.guests.values() if g.running and not g.is_container]
    running.sort(key=lambda vm: -(vm.cpu or 0) * (vm.maxcpu or 0))
    return [vm.sid for vm in running[:LATENCY_SAMPLE]]


def _disk_counters(
    session: Session, cluster: Cluster, sids: Iterable[str]
) -> dict[str, DiskCounters]:
    counters = {}
    for sid in sids:
        with suppress(ApiError, UnreachableError):  # it has just moved or stopped
            if reading := read_disk_counters(session.client, cluster.guests[sid]):
                counters[sid] = reading
    return counters


def _latency(
    session: Session, first: Cluster, last: Cluster, counters: Mapping[str, DiskCounters]
) -> DiskLatency | None:
    """A migration starts a VM's counters again, so only VMs that stayed can tell."""
    stayed = [
        sid
        for sid in counters
        if sid in last.guests and last.guests[sid].node == first.guests[sid].node
    ]
    latest = _disk_counters(session, last, stayed)
    return disk_latency((counters[sid], reading) for sid, reading in latest.items())
