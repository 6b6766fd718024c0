"""Weekly periods such as `Mon-Fri 08:00-18:00`, in the cluster's time zone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime

from .._model.clock import on_cluster_clock
from .._model.cluster import Cluster
from .._model.errors import InputError, RefusedError
from .document import QuietPeriod
from .values import shown, tidied

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_SETS = {"daily": range(7), "weekdays": range(5), "weekend": (5, 6), "weekends": (5, 6)}
_TIMES = re.compile(r"([0-9]{1,2}):([0-5][0-9])-([0-9]{1,2}):([0-5][0-9])$")
_DAY_MINUTES = 24 * 60


def parse_period(value: object, place: str) -> QuietPeriod:
    text = tidied(value)
    plain = re.sub(r" ?(?:-|\.\.) ?| to ", "-", text.lower())
    times = _TIMES.search(plain)
    start, end = 0, _DAY_MINUTES
    if times:
        start, end = (int(times[i]) * 60 + int(times[i + 1]) for i in (1, 3))
    words = re.findall(r"[^, ]+", plain[: times.start()].rstrip(": ") if times else plain)
    spans = [_days(word) for word in words or ["daily"]]
    if not all(spans) or start >= _DAY_MINUTES or end > _DAY_MINUTES or start == end:
        raise InputError(
            f"{place}: cannot read {shown(value)} as a period. Write days, times or both,"
            ' as in "Mon-Fri 08:00-18:00", "Sat,Sun" or "22:00-06:00".'
        )
    return QuietPeriod(text, frozenset(day for span in spans for day in span), start, end)


def _days(word: str) -> list[int]:
    """Empty if `word` is no day and no span of days."""
    if word in _DAY_SETS:
        return list(_DAY_SETS[word])
    ends = [
        next((i for i, day in enumerate(_DAYS) if len(part) > 1 and day.startswith(part)), -1)
        for part in word.split("-")
    ]
    if len(ends) > 2 or -1 in ends:
        return []
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def covers(periods: Iterable[QuietPeriod], weekday: int, minute: int) -> bool:
    """Whether a period holds that minute of that day; Monday is 0."""
    for period in periods:
        end = period.end if period.end > period.start else period.end + _DAY_MINUTES
        if weekday in period.days and period.start <= minute < end:
            return True
        if (weekday - 1) % 7 in period.days and minute + _DAY_MINUTES < end:
            return True
    return False


def is_quiet(periods: Iterable[QuietPeriod], time: float, cluster: Cluster) -> bool:
    periods = tuple(periods)
    if not periods:
        return False
    local = local_time(time, cluster)
    return covers(periods, local.weekday(), local.hour * 60 + local.minute)


def local_time(time: float, cluster: Cluster) -> datetime:
    moment = on_cluster_clock(cluster, time)
    if moment is None:
        raise RefusedError(
            "quiet_hours needs the cluster's time zone, which is unknown. The token needs"
            " Sys.Audit on the nodes, and a snapshot needs `gather: details`."
        )
    return moment
