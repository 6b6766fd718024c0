"""How far a replica is behind its schedule. The audit and the metrics both ask here."""

from __future__ import annotations

import math
from datetime import timedelta
from itertools import pairwise

from ..._model.clock import on_cluster_clock
from ..._model.cluster import Cluster
from ..placement.facilities import Replica
from .checks.backup_schedule import parse_schedule

GRACE_SECONDS = 3600  # for a long run; monitoring/alerts.yml allows the same
_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES


def is_behind(cluster: Cluster, replica: Replica, now: int) -> bool:
    return (overdue_seconds(cluster, replica, now) or 0) > GRACE_SECONDS


def overdue_seconds(cluster: Cluster, replica: Replica, now: int) -> float | None:
    """Since the first start that was due after the last success. None when that is unknown."""
    if not replica.last_sync:
        return None if replica.last_sync is None else math.inf
    # Proxmox knows the dates in a schedule, and we only its weekdays. But after a failure its
    # `next_sync` is the next retry, which is never long past.
    told = None if replica.failures else replica.next_sync
    own = _next_start(cluster, replica.schedule, replica.last_sync)
    known = [due for due in (told, own) if due]
    if not known:
        return now - replica.last_sync if replica.failures else None
    return max(0, now - max(known))


def _next_start(cluster: Cluster, schedule: str, last: int) -> float | None:
    if (parsed := parse_schedule(schedule)) is None:
        return None
    minutes = sorted(day * _DAY_MINUTES + minute for day, minute in parsed.starts())
    minutes.append(minutes[0] + _WEEK_MINUTES)
    local = on_cluster_clock(cluster, last)
    if local is None:  # the latest that it can be, in any time zone
        return last + 60 * max(later - earlier for earlier, later in pairwise(minutes))
    monday = local.replace(hour=0, minute=0, second=0) - timedelta(days=local.weekday())
    starts = ((monday + timedelta(minutes=minute)).timestamp() for minute in minutes)
    return next((start for start in starts if start > last), None)
