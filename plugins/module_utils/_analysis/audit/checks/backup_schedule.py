"""When in a week a Proxmox job starts, from its calendar event."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_MINUTES = 24 * 60
_KEYWORDS = {
    "minutely": "*:*",
    "hourly": "*:0",
    "weekly": "mon",
    # Over the months, a date falls on every day of the week.
    **dict.fromkeys(("daily", "monthly", "quarterly", "semiannually", "yearly", "annually"), "0:0"),
}
_EVENT = re.compile(r"(?:([a-z][a-z,.-]+) ?)?(?:[\d*,./]+(?:-[\d*,./]+){1,2} ?)?([\d*,./:]+)?")
_STEPS = re.compile(r"(?:\*|(\d+)(?:\.\.(\d+))?)(?:/([1-9]\d*))?")


@dataclass(frozen=True)
class Schedule:
    text: str
    days: Sequence[int]  # Monday is 0
    minutes: Sequence[int]  # after midnight, sorted

    def starts(self) -> Iterator[tuple[int, int]]:
        return product(self.days, self.minutes)

    def periods(self, length: int) -> list[str]:
        """As `quiet_hours` spells them, for runs of that many minutes."""
        spans: list[list[int]] = []
        for minute in self.minutes:
            if spans and minute <= spans[-1][1]:
                spans[-1][1] = minute + length
            else:
                spans.append([minute, minute + length])
        days = ",".join(_DAYS[day].title() for day in self.days) if len(self.days) < 7 else "daily"
        return [
            days if end - start >= _DAY_MINUTES else f"{days} {_clock(start)}-{_clock(end)}"
            for start, end in spans
        ]


def parse_schedule(text: str) -> Schedule | None:
    """None for what we cannot read, times in UTC among them."""
    plain = " ".join(text.lower().split())
    event = _EVENT.fullmatch(_KEYWORDS.get(plain, plain))
    if not plain or event is None:
        return None
    time = (event[2] or "0:0").split(":")
    hours, minutes = time[:2] if time[1:] else ("*", time[0])
    try:
        days = _weekdays(event[1]) if event[1] else range(7)
        starts = product(_values(hours, 24), _values(minutes, 60))
    except ValueError:
        return None
    return Schedule(text, list(days), [60 * hour + minute for hour, minute in starts])


def _weekdays(text: str) -> list[int]:
    days: set[int] = set()
    for item in text.split(","):
        ends = [_DAYS.index(name[:3]) for name in re.split(r"\.\.|-", item)]
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return sorted(days)


def _values(text: str, limit: int) -> list[int]:
    values: set[int] = set()
    for item in text.split(","):
        match = _STEPS.fullmatch(item)
        if match is None:
            raise ValueError(item)
        first, last, step = match.groups()
        last = last or (first if first and not step else limit - 1)
        if not int(first or 0) <= int(last) < limit:
            raise ValueError(item)
        values.update(range(int(first or 0), int(last) + 1, int(step or 1)))
    return sorted(values)


def _clock(minute: int) -> str:
    return f"{minute // 60 % 24:02}:{minute % 60:02}"
