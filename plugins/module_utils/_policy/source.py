"""A policy's text as plain data.

YAML's own typing would read 030 as 24, 22:00 as 1320 and a guest called `no` as false, and it
lets a repeated key win in silence. So the data is built from the parser's events, and a scalar
stays text unless it prints back exactly as it was typed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from .._model.errors import InputError
from .limits import MOST_BYTES, check_extent, check_size

_WORDS = {"true": True, "false": False, **dict.fromkeys(("", "~", "null", "Null", "NULL"))}
_NUMBER = re.compile(r"(0|[1-9][0-9]{0,14})(\.[0-9]{0,5}[1-9])?")
_TEXT_TAGS = ("!", "!unsafe", "tag:yaml.org,2002:str")
_REMEDIES = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "It, or the line before, holds a no-break space: type a plain one.",
    "```": "Remove the Markdown fence.",
    "{{": "Put text that holds braces in quotes.",
    "*": "Put a pattern that begins with * in quotes.",
}


class RepeatedKeysError(InputError):
    """The rest could be read, so `data` can be searched for further mistakes."""

    def __init__(self, problems: list[str], data: object) -> None:
        super().__init__(problems)
        self.data = data


def decode(content: bytes) -> str:
    _check_length(len(content))
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def load_text(text: str) -> object:
    _check_length(len(text))
    text = str(text).removeprefix("\ufeff")
    # YAML refuses the surrogate pairs in which JSON spells rare characters.
    with suppress(ValueError, RecursionError):
        data = json.loads(text, object_pairs_hook=_without_repeats)
        check_size(data)
        return data
    try:
        return _Builder(text).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_mistake(error, text)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"This is not a text file: {str(error).splitlines()[0]}.") from None


def _check_length(length: int) -> None:
    if length > MOST_BYTES:
        raise InputError(f"The policy is larger than the limit of {MOST_BYTES >> 20} MiB.")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("left to the YAML parser, which knows the line")
    return mapping


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.splitlines()[max(number - 1, 0) : number + 1])
    remedy = next(
        (remedy for sign, remedy in _REMEDIES.items() if sign in line),
        "Check the indentation, brackets and quotes there and on the line before.",
    )
    return f"line {number + 1}: this is not valid YAML ({error.problem}). {remedy}"


class _Builder:
    def __init__(self, text: str) -> None:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self._events: Iterator[Any] = yaml.parse(text, loader)
        self._anchors: dict[str, tuple[object, int]] = {}  # the value, and how many it holds
        self._values = 0
        self._repeats: list[str] = []

    def document(self) -> object:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (found := self._node(event, 0)) is not None:
                if data is not None:
                    raise _mistake(event, "a second document begins. Remove the --- above it.")
                data = found
        if self._repeats:
            raise RepeatedKeysError(self._repeats, data)
        return data

    def _node(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in (None, *_TEXT_TAGS):
            raise _mistake(event, f"a policy takes no tag such as {event.tag}. Quote or remove it.")
        before = self._values
        self._count(1, depth)
        value: object
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._children()]
        else:
            value = event.value if event.style or event.tag else _plain(event.value)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise _mistake(
                event,
                f"the alias *{event.anchor} has no finished anchor before it."
                " If it is a pattern, put it in quotes.",
            )
        value, size = self._anchors[event.anchor]
        self._count(size, depth)
        return value

    def _mapping(self, depth: int) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        lines: dict[str, int] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise _mistake(event, f"a key must be plain text. {_REMEDIES['{{']}")
            key, value = event.value, self._node(next(self._events), depth)
            if key in lines:
                again = f"{key!r} is given twice, first on line {lines[key]}. Keep one."
                self._repeats.append(str(_mistake(event, again)))
            lines.setdefault(key, _line(event))
            if key != "<<":
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _mistake(event, "<< merges only mappings.")
                merged = {**source, **merged}
        return {**merged, **own}

    def _children(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _count(self, values: int, depth: int) -> None:
        self._values += values
        check_extent(self._values, depth)


def _plain(text: str) -> object:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] else int(text)
    return _WORDS.get(text, text)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _mistake(event: Any, text: str) -> InputError:
    return InputError(f"line {_line(event)}: {text}")
