"""A module's options, as a playbook, a command line or a survey gives them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .section import Mistakes
from .values import (
    is_none,
    keyword,
    read_bool,
    read_choice,
    read_count,
    read_duration,
    read_items,
    read_list,
    read_text,
)

LONG_TIMEOUT = 1800  # the default of a wait for guests to move, or for a node to come back

T = TypeVar("T")
D = TypeVar("D")


class Options:
    """An option that is left out, None, blank or an empty list has its default.

    So has a flag, a count or a duration that is the text `None`. As a choice or a name, that text
    stays a mistake: for reboots or nodes it reads as "not any", which the default is not.
    Messages put `prefix` before the option's name, to name the variable that the user set.
    With `mistakes`, a wrong value is noted there and not raised, so that all are told at once.
    """

    def __init__(
        self, values: Mapping[str, object], prefix: str = "", mistakes: Mistakes | None = None
    ) -> None:
        self._values, self._prefix, self._mistakes = values, prefix, mistakes

    def has(self, name: str) -> bool:
        return bool(read_items(self._values.get(name)))

    def read(self, name: str, default: D, reader: Callable[..., T], *arguments: Any) -> T | D:
        """`reader` takes the value and its place, as those of `values.py` do."""
        if not self.has(name):
            return default
        if self._mistakes is None:
            return reader(self._values[name], self._prefix + name, *arguments)
        with self._mistakes.noted():
            return reader(self._values[name], self._prefix + name, *arguments)
        return default

    def flag(self, name: str, default: bool = False) -> bool:
        return self._scalar(name, default, read_bool)

    def flag_or_auto(self, name: str) -> bool | None:
        """None for `auto`, which is the default."""
        if keyword(self._values.get(name)) == "auto":
            return None
        return self._scalar(name, None, read_bool)

    def duration(self, name: str, default: D, *, needs_unit: bool = False) -> int | D:
        """In seconds, which is also what a number alone means."""
        return self._scalar(name, default, read_duration, None if needs_unit else 1)

    def count(self, name: str, default: D) -> int | D:
        return self._scalar(name, default, read_count)

    def choice(self, name: str, default: D, choices: Mapping[str, T] | Iterable[T]) -> T | D:
        chosen: T | D = self.read(name, default, read_choice, choices)
        return chosen

    def words(self, name: str) -> list[str]:
        """From a list, or from text with commas, spaces or line breaks."""
        return self.read(name, list[str](), read_list)

    def text(self, name: str, default: str = "") -> str:
        return self.read(name, default, read_text)

    def _scalar(self, name: str, default: D, reader: Callable[..., T], *arguments: Any) -> T | D:
        if is_none(self._values.get(name)):
            return default
        return self.read(name, default, reader, *arguments)
