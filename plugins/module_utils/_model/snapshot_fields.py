"""Single values of a snapshot. A reader raises ValueError or TypeError on what it cannot read."""

from __future__ import annotations

import re
from typing import Any

from .cluster import Row, Version
from .config import is_true
from .history import LARGEST

_NUMBERS = (float, int)
_LISTS = (list, tuple, set, frozenset)
_LIST_ITEM = re.compile(r"[^,;\s]+")


def split_list(value: Any) -> list[str]:
    """The items of a list, or of text that separates them by commas, semicolons or blanks."""
    if isinstance(value, _LISTS):
        value = ",".join(map(str, value))
    return [] if value is None else _LIST_ITEM.findall(str(value))


def parse_version(text: object) -> Version:
    """Read "9.2.6", or "9.2.6-1", as (9, 2, 6)."""
    match = re.search(r"\d+(\.\d+)*", str(text))
    if match is None:
        raise ValueError(f"{text!r} is not a version")
    return tuple(map(int, match[0].split(".")))


def known_keys(items: Any) -> dict[str, Any]:
    return {key: value for key, value in dict(items).items() if value is not None}


def one_of(value: Any, *choices: str | None) -> Any:
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(filter(None, choices))}")
    return value


def as_amount(value: Any) -> float | None:
    # The usual case first: a large snapshot has tens of thousands of numbers.
    if type(value) in _NUMBERS and 0 <= value < LARGEST:
        return value  # type: ignore[no-any-return]
    if value is None or value == "":
        return None
    number = value if isinstance(value, int) and not isinstance(value, bool) else float(value)
    if not 0 <= number < LARGEST:
        raise ValueError(f"{value!r} is out of range")
    return number


def as_whole(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value < LARGEST):
        return value
    number = as_amount(value)
    return None if number is None else int(number)


def as_flag(value: Any) -> bool | None:
    return None if value is None else is_true(value)


def as_text(value: Any) -> str | None:
    return None if value is None else str(value)


def as_rows(rows: Any) -> list[Row]:
    return [dict(row) for row in rows]
