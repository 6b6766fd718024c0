"""Reads the mappings of a policy, and keeps going after a mistake so that all are told at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from .._model.errors import InputError
from .limits import MOST_MISTAKES
from .values import is_blank, keyword, nearest, shown

T = TypeVar("T")


class Mistakes:
    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self.found = list(earlier)

    def add(self, *problems: str) -> None:
        self.found += problems
        if len(self.found) > MOST_MISTAKES:
            last = f"There are more: the search stops at {MOST_MISTAKES} mistakes."
            raise InputError([*self.found[:MOST_MISTAKES], last])

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(*error.problems)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(self.found)


class Keys:
    """The keys of one kind of mapping, their other spellings, and advice on known wrong ones."""

    def __init__(
        self,
        names: str,
        aliases: Mapping[str, str] | None = None,
        advice: Mapping[str, str] | None = None,
    ) -> None:
        self.names = names.split()
        self.spellings = {**{name: name for name in self.names}, **(aliases or {})}
        self.advice = advice or {}


class Section:
    def __init__(self, data: object, place: str, keys: Keys, mistakes: Mistakes) -> None:
        self.place = place
        self.mistakes = mistakes
        self.values: dict[str, object] = {}
        self._mistakes_before = len(mistakes.found)
        if isinstance(data, Mapping):
            self._take(data, keys)
        elif not is_blank(data):
            self.refuse(f"expected keys such as {', '.join(keys.names[:3])}; got {shown(data)}.")

    @property
    def flawed(self) -> bool:
        return len(self.mistakes.found) > self._mistakes_before

    def at(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key

    def has(self, key: str) -> bool:
        return not is_blank(self.values.get(key))

    def read(self, key: str, reader: Callable[..., T], *arguments: Any) -> T | None:
        """None if the key is left out, blank or mistaken."""
        if self.has(key):
            with self.mistakes.noted():
                return reader(self.values[key], self.at(key), *arguments)
        return None

    def require(self, key: str, example: str) -> None:
        """Silent after another mistake, which is most often this key misspelt."""
        if not self.has(key) and not self.flawed:
            self.refuse(f"`{key}` is missing. Add it, as in {key}: {example}.")

    def refuse(self, text: str, key: str = "") -> None:
        place = self.at(key) if key else self.place
        self.mistakes.add(f"{place}: {text}" if place else text[0].upper() + text[1:])

    def _take(self, data: Mapping[object, object], keys: Keys) -> None:
        typed_as: dict[str, object] = {}
        for typed, value in data.items():
            word = str(typed) if typed in keys.spellings else keyword(typed)
            key = keys.spellings.get(word)
            if key is None:
                advice = keys.advice.get(word) or nearest(word, keys.names).strip()
                known = f"The keys are {', '.join(keys.names)}."
                self.refuse(f"unknown key {shown(typed)}. {advice or known}")
            elif key in typed_as:
                both = f"{shown(typed_as[key])} and {shown(typed)}"
                self.refuse(f"given twice, as {both}. Keep one.", key)
            else:
                typed_as[key], self.values[key] = typed, value
