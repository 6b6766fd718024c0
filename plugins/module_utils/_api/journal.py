"""The HA manager's journal on one node: the only proof that a move was the balancer's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._model.activity import JournalEntry
from .._model.errors import EvenkeelError
from .client import Client
from .tasks import paged

_SID = r"(?P<sid>(?:vm|ct):\d+)"
_PATTERNS: dict[Literal["chosen", "ordered", "failed"], re.Pattern[str]] = {
    "chosen": re.compile(rf"auto rebalance - (?:migrate|relocate) {_SID} to (?P<target>[\w.-]+)"),
    "ordered": re.compile(
        rf"service '{_SID}': state changed from '\w+' to '(?:migrate|relocate)'"
        r"\s+\(node = (?P<source>[\w.-]+), target = (?P<target>[\w.-]+)\)"
    ),
    "failed": re.compile(rf"service '{_SID}' - migration failed"),
}
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_STAMP = re.compile(rf"({'|'.join(_MONTHS)}) +(\d+) (\d\d):(\d\d):(\d\d) ")
_CLOCK_CHANGE = 3600


def read_journal(client: Client, node: str, since: int, until: int) -> list[JournalEntry]:
    return [
        JournalEntry(time, kind, **match.groupdict())
        for time, line in read_lines(client, node, since, until)
        for kind, pattern in _PATTERNS.items()
        if (match := pattern.search(line))
    ]


def read_lines(client: Client, node: str, since: int, until: int) -> list[tuple[int, str]]:
    """Each line of that period with its time, oldest first."""
    zone = _zone(client, node)
    rows = paged(
        client,
        *("nodes", node, "syslog"),
        service="pve-ha-crm",
        # Wider than needed, since a local time is ambiguous in the night when clocks go back.
        since=_local(since - _CLOCK_CHANGE, zone),
        until=_local(until + _CLOCK_CHANGE, zone),
    )
    lines = dated((str(row["t"]) for row in rows), zone, since - _CLOCK_CHANGE)
    return [(time, line) for time, line in lines if since <= time <= until]


def dated(lines: Iterable[str], zone: tzinfo, earliest: int) -> Iterator[tuple[int, str]]:
    """Lines come oldest first, none from before `earliest`, in local time and without a year."""
    for line in lines:
        time = _time(line, zone, earliest)
        if time is not None:
            earliest = time
            yield time, line
        elif any(pattern.search(line) for pattern in _PATTERNS.values()):
            raise EvenkeelError(f"cannot read the time of the line {line!r}")


def _time(line: str, zone: tzinfo, previous: int) -> int | None:
    stamp = _STAMP.match(line)
    if stamp is None:
        return None
    month = _MONTHS.index(stamp[1]) + 1
    day, hour, minute, second = map(int, stamp.groups()[1:])
    this_year = datetime.fromtimestamp(previous, zone).year
    readings = []
    for year in (this_year - 1, this_year, this_year + 1):
        with suppress(ValueError):  # 29 February
            moment = datetime(year, month, day, hour, minute, second, tzinfo=zone)
            readings += [int(moment.replace(fold=fold).timestamp()) for fold in (0, 1)]
    # A clock that is set right may step back: by a little within a day, never by a year.
    for step_back in (60, 86400):
        if later := [time for time in readings if 0 <= time - previous + step_back < 364 * 86400]:
            return min(later)
    return None


def _zone(client: Client, node: str) -> tzinfo:
    """The node's time zone, by name where we know it, so that summer time is right."""
    clock = client.get("nodes", node, "time")
    now = int(clock["time"])
    offset = timedelta(minutes=round((int(clock["localtime"]) - now) / 60))
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        named = ZoneInfo(str(clock.get("timezone")))
        if datetime.fromtimestamp(now, UTC).astimezone(named).utcoffset() == offset:
            return named
    return timezone(offset)


def _local(time: int, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(max(time, 0), zone):%Y-%m-%d %H:%M:%S}"
