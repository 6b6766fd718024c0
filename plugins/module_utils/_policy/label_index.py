"""Names, tags or pools, searched at a cost that does not grow with their number."""

from __future__ import annotations

import fnmatch
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

_NEIGHBOURS = 6  # on each side
_FEW = 100  # so many are all compared


class LabelIndex:
    def __init__(self, labels: Iterable[str]) -> None:
        self._sorted = sorted(labels)

    def matching(self, pattern: str) -> list[str]:
        head, tail = re.split(r"[*?\[]", pattern)[0], re.split(r"[*?\]]", pattern)[-1]
        if len(head) >= len(tail):
            return fnmatch.filter(_beginning(self._sorted, head), pattern)
        ending = (label[::-1] for label in _beginning(self._backwards, tail[::-1]))
        return fnmatch.filter(ending, pattern)

    def around(self, word: str) -> list[str]:
        """A slip of the finger leaves the beginning of a word as it was, or its end."""
        if len(self._sorted) <= _FEW:
            return self._sorted
        ending = (label[::-1] for label in _neighbours(self._backwards, word[::-1]))
        return [*_neighbours(self._sorted, word), *ending]

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(label[::-1] for label in self._sorted)


def _beginning(labels: list[str], head: str) -> list[str]:
    return labels[bisect_left(labels, head) : bisect_left(labels, head + "\U0010ffff")]


def _neighbours(labels: list[str], word: str) -> list[str]:
    place = bisect_left(labels, word)
    return labels[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
