"""HA's journals on one node: the only proof of who chose a move, and of why some failed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._model.activity import JournalEntry, LockRefusal
from .._model.errors import EvenkeelError
from .client import Client
from .details import Clock, read_clock
from .tasks import paged

SID = r"(?P<subject>(?:vm|ct):\d+)"
SOURCE, TARGET = r"(?P<source>[\w.-]+)", r"(?P<target>[\w.-]+)"
HOW = "(?:migrate|relocate)"
CHANGE = rf"service '{SID}': state changed from"
ROUTE = rf"\s+\(node = {SOURCE}, target = {TARGET}\)"
CHOSEN = rf"auto rebalance - {HOW} {SID} to {TARGET}"
ORDERED = rf"{CHANGE} '\w+' to '{HOW}'{ROUTE}"
_Kind = Literal["chosen", "ordered", "failed"]
_PATTERNS: dict[_Kind, re.Pattern[str]] = {
    "chosen": re.compile(CHOSEN),
    "ordered": re.compile(ORDERED),
    "failed": re.compile(rf"service '{SID}' - migration failed"),
}
_LOCKED = re.compile(r"(VM|CT) is locked \([\w-]+\)")
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_STAMP = re.compile(rf"({'|'.join(_MONTHS)}) +(\d+) (\d\d):(\d\d):(\d\d) ")
_CLOCK_CHANGE = 3600


def read_journal(
    client: Client, node: str, since: int, until: int, clock: Clock
) -> list[JournalEntry]:
    return [
        _entry(time, kind, match.groupdict())
        for time, line in read_lines(client, node, since, until, clock)
        for kind, pattern in _PATTERNS.items()
        if (match := pattern.search(line))
    ]


def _entry(time: int, kind: _Kind, found: dict[str, str]) -> JournalEntry:
    return JournalEntry(time, kind, found["subject"], found.get("target"), found.get("source"))


def read_lock_refusals(
    client: Client, node: str, since: int, until: int, clock: Clock
) -> list[LockRefusal]:
    return [
        LockRefusal(time, node, match[1].lower(), match[0])
        for time, line in read_lines(client, node, since, until, clock, "pve-ha-lrm")
        if (match := _LOCKED.search(line))
    ]


def read_lines(
    client: Client,
    node: str,
    since: int,
    until: int,
    clock: Clock | None = None,
    service: str = "pve-ha-crm",
) -> list[tuple[int, str]]:
    """Each line of that period with its time on the node's own clock, in the order written."""
    zone = _zone(clock or read_clock(client, node))
    first, last = since - _ambiguity(since, zone), until + _ambiguity(until, zone)
    rows = paged(
        client,
        *("nodes", node, "syslog"),
        service=service,
        since=_local(first, zone),
        until=_local(last, zone),
    )
    lines = dated((str(row["t"]) for row in rows), zone, first, last)
    return [(time, line) for time, line in lines if since <= time <= until]


def _ambiguity(time: int, zone: tzinfo) -> int:
    """A local time can mean two moments in the night when clocks go back."""
    nearby = (max(0, time + side * _CLOCK_CHANGE) for side in (-1, 1))
    offsets = {datetime.fromtimestamp(one, zone).utcoffset() for one in nearby}
    return _CLOCK_CHANGE if len(offsets) > 1 else 0


def dated(
    lines: Iterable[str], zone: tzinfo, earliest: int, latest: float = math.inf
) -> Iterator[tuple[int, str]]:
    """Lines come in the order written, in local time and without a year."""
    previous = earliest
    for line in lines:
        time = _time(line, zone, previous)
        if time is None or time > latest:  # the clock was set back by days
            time = _time(line, zone, earliest)
        if time is not None:
            previous = time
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


def _zone(clock: Clock) -> tzinfo:
    """The node's time zone, by name where we know it, so that summer time is right."""
    offset = timedelta(seconds=clock.utc_offset)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        named = ZoneInfo(str(clock.timezone))
        if datetime.fromtimestamp(clock.time, UTC).astimezone(named).utcoffset() == offset:
            return named
    return timezone(offset)


def _local(time: int, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(max(time, 0), zone):%Y-%m-%d %H:%M:%S}"
