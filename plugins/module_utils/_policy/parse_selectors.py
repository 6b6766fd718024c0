"""Selectors as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .._model.errors import InputError
from .document import Selection, Selector
from .limits import WIDEST_RANGE
from .query import check_query
from .section import Mistakes, Section
from .values import (
    keyword,
    nearest,
    read_bool,
    read_items,
    read_list,
    read_text,
    shown,
    split_words,
    tidied,
)

TYPES = {"vm": "vm", "qemu": "vm", "ct": "ct", "lxc": "ct", "id": "", "vmid": "", "sid": ""}
LABELS = {"tag": "tag", "tags": "tag", "pool": "pool", "pools": "pool", "name": "name"}
_PREFIX = rf"(?:({'|'.join(TYPES)})[:/])?"
_IDS = re.compile(rf"(?:sid:)?{_PREFIX}([0-9]{{1,30}})(?:\.0)?(?:-{_PREFIX}([0-9]{{1,30}}))?")
_SPACED_RANGE = re.compile(r"(?<=[0-9]) ?(?:-|\.\.) ?(?=[0-9])")
_FORMS = "Write an id, a range, a name, tag:T, pool:P, all or {query: ...}."


def read_selection(section: Section, key: str) -> Selection | None:
    """The guests under `key`, less the section's `exclude`. None if the key is left out."""
    optional = bool(section.read("optional", read_bool))
    if section.values.get(key) is None:
        if section.has("exclude"):
            section.require(key, "[all]")
        return None
    before = len(section.mistakes.found)
    chosen, excluded = (
        read_selectors(section.values.get(name), section.at(name), section.mistakes)
        for name in (key, "exclude")
    )
    if not (chosen or optional) and len(section.mistakes.found) == before:
        section.refuse(f"the list is empty. {_FORMS}", key)
    return Selection(chosen, excluded, optional, section.at(key))


def read_selectors(value: object, place: str, mistakes: Mistakes) -> tuple[Selector, ...]:
    selectors = []
    for item in read_items(value):
        words: list[str] = []
        with mistakes.noted():
            words += _words(item, place)
        for word in words:
            with mistakes.noted():
                selectors.append(_selector(word, place))
    return tuple(dict.fromkeys(selectors))


def _words(item: object, place: str) -> Iterator[str]:
    if isinstance(item, Mapping):  # YAML reads `vm: 100` as one
        for key, value in item.items():
            kind = keyword(key)
            words = [read_text(value, place)] if kind == "query" else read_list(value, place)
            yield from (f"{kind}:{word}" for word in words or [""])
        return
    text = read_text(item, place)
    if text.lower().startswith("query:"):
        yield text
    else:
        yield from split_words(_SPACED_RANGE.sub("-", tidied(text)))


def _selector(word: str, place: str) -> Selector:
    if ids := _IDS.fullmatch(word.lower()):
        return _id_selector(ids, word, place)
    if word.lower() in ("all", "*"):
        return Selector("all", word)
    typed, colon, value = word.partition(":")
    prefix = typed.lower()
    if not colon:
        return Selector("name", word, word)
    if prefix == "query" and value:
        check_query(value.strip(), place)
        return Selector("query", f"the query {shown(value.strip())}", value.strip())
    if prefix in LABELS and value:
        return Selector(LABELS[prefix], word, value)  # type: ignore[arg-type]
    prefixes = [*TYPES, *LABELS, "query"]
    hint = "" if prefix in prefixes else nearest(prefix, prefixes)
    raise InputError(f"{place}: cannot read {shown(word)} as guests.{hint} {_FORMS}")


def _id_selector(ids: re.Match[str], word: str, place: str) -> Selector:
    kind, first = TYPES.get(ids[1], ""), int(ids[2])
    if ids[4] is None:
        return Selector("id", word, kind, first, first)
    last = int(ids[4])
    if last < first:
        raise InputError(f"{place}: the range {word} runs backwards. Write {last}-{first}.")
    if ids[3] and TYPES[ids[3]] != kind:
        raise InputError(f"{place}: the ends of {word} differ in type. Write {first}-{last}.")
    if last - first >= WIDEST_RANGE:
        raise InputError(
            f"{place}: the range {word} is wider than the limit of {WIDEST_RANGE:,} ids."
            " Narrow it, or write `all`."
        )
    return Selector("range", word, kind, first, last)
