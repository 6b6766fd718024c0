"""Wording that every message shares."""

from __future__ import annotations

from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    """Join as "a, b and c", cutting a long list short."""
    names = list(items)
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def clauses(items: Iterable[str], most: int) -> str:
    """Like `listing`, for items that hold commas themselves."""
    parts = list(items)
    return "; ".join([*parts[:most], f"and {len(parts) - most} more"] if parts[most:] else parts)


def any_one_of(items: Iterable[str]) -> str:
    """For cases that are judged one at a time: "the loss of a and b" would mean both at once."""
    names = list(items)
    return f"any one of {listing(names)}" if len(names) > 1 else listing(names)


def percent(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.1f} %"


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def gibibytes(size: float) -> str:
    return f"{size / 2**30:.1f}".removesuffix(".0") + " GiB"


def duration(seconds: float) -> str:
    hours, rest = divmod(round(seconds), 3600)
    minutes, rest = divmod(rest, 60)
    parts = [(hours, "h"), (minutes, "min"), (0 if hours else rest, "s")]
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 s"
