"""Times as the cluster's own clock shows them."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .cluster import Cluster


def at_offset(time: float, utc_offset: int | None) -> datetime:
    """In UTC when the offset is unknown."""
    return datetime.fromtimestamp(time, timezone(timedelta(seconds=utc_offset or 0)))


def on_cluster_clock(cluster: Cluster, time: float) -> datetime | None:
    # The zone knows about summer time; the offset holds only for the moment it was read.
    if cluster.timezone:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return datetime.fromtimestamp(time, ZoneInfo(cluster.timezone))
    return None if cluster.utc_offset is None else at_offset(time, cluster.utc_offset)


def time_text(cluster: Cluster, time: float) -> str:
    moment = on_cluster_clock(cluster, time)
    zone = cluster.timezone or "cluster time" if moment else "UTC"
    return f"{moment or at_offset(time, 0):%a %Y-%m-%d %H:%M} ({zone})"
