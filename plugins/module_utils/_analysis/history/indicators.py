"""What the balancer did in a period, and whether that is acceptable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from ..._model.activity import DiskCounters, ProbeResult
from ..._model.phrases import count, duration, listing, percent
from .migrations import BOUNCE_SECONDS, ObservedMove, bounces
from .node_load import NodeFigures, Point, imbalance_of
from .rate import HOUR, RateLimit, most_within


@dataclass(frozen=True)
class DiskLatency:
    """Mean milliseconds for a disk request, over a sample of VMs."""

    vms: int
    before: float | None  # since those VMs started
    during: float


def disk_latency(readings: Iterable[tuple[DiskCounters, DiskCounters]]) -> DiskLatency | None:
    """From each VM's counters at both ends of a period. Counters that fell were reset."""
    pairs = [
        (first, last)
        for first, last in readings
        if last.operations > first.operations and last.nanoseconds >= first.nanoseconds
    ]
    if not pairs:
        return None
    earlier = sum(first.operations for first, _last in pairs)
    earlier_ms = sum(first.nanoseconds for first, _last in pairs) / 1e6
    total = sum(last.operations for _first, last in pairs)
    total_ms = sum(last.nanoseconds for _first, last in pairs) / 1e6
    return DiskLatency(
        vms=len(pairs),
        before=round(earlier_ms / earlier, 3) if earlier else None,
        during=round((total_ms - earlier_ms) / (total - earlier), 3),
    )


@dataclass(frozen=True)
class Indicators:
    since: int
    until: int
    planned_until: int | None = None  # the end of a period that has not yet run its course
    migrations: Sequence[ObservedMove] = ()  # everybody's, oldest first
    unread: Mapping[str, str] = field(default_factory=dict)  # node: why its journal or tasks are
    probes_run: int = 0
    probe_failures: Sequence[ProbeResult] = ()
    nodes: Sequence[NodeFigures] = ()
    imbalance_history: Sequence[Point] = ()
    threshold: float | None = None
    latency: DiskLatency | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # by sid
    utc_offset: int | None = None

    @property
    def journal_complete(self) -> bool:
        return not self.unread

    @property
    def balancer_moves(self) -> list[ObservedMove]:
        return [move for move in self.migrations if move.by_balancer]

    @property
    def failed(self) -> list[ObservedMove]:
        return [move for move in self.balancer_moves if move.ok is False]

    @property
    def faults(self) -> list[ObservedMove]:
        """The failures that count against a guest."""
        return [move for move in self.failed if not move.met_backup]

    @property
    def under_way(self) -> list[ObservedMove]:
        return [move for move in self.balancer_moves if move.ok is None]

    @property
    def bounces(self) -> list[ObservedMove]:
        return bounces(self.migrations)

    @property
    def rated_seconds(self) -> int:
        """Never under an hour: two moves in five minutes are not 24 an hour."""
        return max(HOUR, (self.planned_until or self.until) - self.since)

    @property
    def rated_times(self) -> list[int]:
        """The balancer tries a guest under backup again and again, and moves nothing by it."""
        return [move.started for move in self.balancer_moves if not move.met_backup]

    @property
    def migrations_per_hour(self) -> float:
        return len(self.rated_times) * HOUR / self.rated_seconds

    @property
    def busiest_hour(self) -> int:
        return most_within(self.rated_times, HOUR)

    @property
    def imbalance_before(self) -> float | None:
        return imbalance_of((n.cpu_before, n.memory_before) for n in self.nodes if n.online)

    @property
    def imbalance_after(self) -> float | None:
        return imbalance_of((n.cpu_after, n.memory_after) for n in self.nodes if n.online)

    @property
    def imbalance_gained(self) -> float | None:
        before, after = self.imbalance_before, self.imbalance_after
        return None if before is None or after is None else round(before - after, 2)

    def label(self, sid: str) -> str:
        return f"{sid} ({self.names[sid]})" if sid in self.names else sid

    def describe(self, move: ObservedMove) -> str:
        way = [f"from {move.source}" if move.source else "", move.target and f"to {move.target}"]
        return " ".join(filter(None, [self.label(move.sid), *way]))

    def breaches(self, max_migrations_per_hour: float | None = None) -> list[str]:
        """Why the indicators do not hold; empty when they do."""
        unknown = [self.why_unknown()] if self.unread else []
        most = max_migrations_per_hour
        limit = None if most is None else RateLimit(most, self.rated_seconds)
        return [*self.known_breaches(limit), *unknown]

    def known_breaches(self, limit: RateLimit | None) -> list[str]:
        found = []
        if failed := self.faults:
            moves = dict.fromkeys(f"{self.describe(move)} ({move.error})" for move in failed)
            found.append(f"{count(len(failed), 'migration')} failed: {listing(moves, 4)}.")
        if bounced := self.bounces:
            guests = dict.fromkeys(self.label(move.sid) for move in bounced)
            found.append(
                f"{count(len(guests), 'guest')} bounced back to a node left less than"
                f" {duration(BOUNCE_SECONDS)} before: {listing(guests)}."
            )
        if self.probe_failures:
            probes = dict.fromkeys(
                f"{self.label(probe.sid)} at {probe.target} ({probe.detail})"
                for probe in self.probe_failures
            )
            failures = count(len(self.probe_failures), "probe")
            found.append(f"{failures} failed: {listing(probes, 4)}.")
        if limit and (too_many := limit.breach(self.rated_times)):
            found.append(too_many)
        return found

    def summary(self) -> list[str]:
        lines = [self._moves_line()]
        if others := len(self.migrations) - len(self.balancer_moves):
            lines.append(f"Not the balancer's, and not counted: {count(others, 'migration')}.")
        if self.unread:
            lines.append(self.why_unknown())
        before, after = self.imbalance_before, self.imbalance_after
        if after is not None:
            above = self.threshold is not None and after > self.threshold
            lines.append(
                f"Imbalance: {percent(before)} before, {percent(after)} after"
                + (f", which is above the threshold of {self.threshold:g} %." if above else ".")
            )
        if self.probes_run:
            lines.append(f"Probes: {len(self.probe_failures)} of {self.probes_run} failed.")
        return lines

    def as_dict(self) -> dict[str, Any]:
        bounced = set(self.bounces)
        rows = [
            {**asdict(move), "name": self.names.get(move.sid), "bounce": move in bounced}
            for move in self.migrations
        ]
        seconds = self._durations()
        return {
            "since": self.since,
            "until": self.until,
            "utc_offset": self.utc_offset,
            "summary": self.summary(),
            "migrations": rows,
            "balancer_moves": len(self.balancer_moves),
            "failed": len(self.failed),
            "failed_on_backup": len(self.failed) - len(self.faults),
            "bounces": len(bounced),
            "bounce_window": BOUNCE_SECONDS,
            "migrations_per_hour": round(self.migrations_per_hour, 2),
            "busiest_hour": self.busiest_hour,
            "mean_seconds": round(fmean(seconds), 1) if seconds else None,
            "longest_seconds": max(seconds, default=None),
            "journal_complete": self.journal_complete,
            "unread": dict(self.unread),
            "threshold": self.threshold,
            "imbalance_before": self.imbalance_before,
            "imbalance_after": self.imbalance_after,
            "imbalance_gained": self.imbalance_gained,
            "imbalance_history": [list(point) for point in self.imbalance_history],
            "nodes": [asdict(node) for node in self.nodes],
            "storage_latency": asdict(self.latency) if self.latency else None,
            "storage_latency_proxy": "iowait",
            "probes_run": self.probes_run,
            "probe_failures": len(self.probe_failures),
            "interruptions": self._interruptions(),
        }

    def _durations(self) -> list[int]:
        return [
            move.seconds for move in self.balancer_moves if move.ok and move.seconds is not None
        ]

    def _moves_line(self) -> str:
        period = duration(self.until - self.since)
        moves = self.balancer_moves
        if not moves and self.unread:
            return f"In {period}, the journals that could be read show no move by the balancer."
        if not moves:
            return f"In {period} the balancer made no migration, so its moves are unproven."
        facts = [f"{len(self.faults)} failed", f"{len(self.bounces)} bounced back"]
        if locked := len(self.failed) - len(self.faults):
            facts.append(f"{locked} refused during a backup")
        if open_ended := len(self.under_way):
            facts.append(f"{open_ended} not seen to end")
        if seconds := self._durations():
            facts.append(f"{duration(fmean(seconds))} on average, {duration(max(seconds))} at most")
        made = count(len(moves), "migration")
        return f"In {period} the balancer made {made}: {', '.join(facts)}."

    def why_unknown(self) -> str:
        return (
            f"What the balancer did is unknown: the journal or the tasks of {listing(self.unread)}"
            f" could not be read ({next(iter(self.unread.values()))}). Every node must be up,"
            " and the token needs Sys.Syslog and Sys.Audit on it."
        )

    def _interruptions(self) -> list[dict[str, Any]]:
        failures: dict[tuple[str, str], list[ProbeResult]] = defaultdict(list)
        for probe in self.probe_failures:
            failures[probe.sid, probe.target].append(probe)
        return [
            {
                "sid": sid,
                "name": self.names.get(sid),
                "target": target,
                "failures": len(probes),
                "first": probes[0].time,
                "last": probes[-1].time,
                "detail": probes[-1].detail,
            }
            for (sid, target), probes in failures.items()
        ]
