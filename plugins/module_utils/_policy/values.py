"""Single values as people type them. Each reader raises InputError naming `place`."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from .._model.cluster import Cluster
from .._model.errors import InputError
from .._model.phrases import listing
from .addresses import without_secrets

T = TypeVar("T")

BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "on", "y", "enabled"), True),
    **dict.fromkeys(("0", "false", "no", "off", "n", "disabled"), False),
}
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)"
_DURATION_PART = re.compile(rf"({_NUMBER}) ?([a-z]+) ?")
# What a word processor or a web page leaves in pasted text.
_LOOKALIKES = str.maketrans(
    {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u200b\ufeff", "")
)


def shown(value: object) -> str:
    """A user's value in a message: short, and on one line."""
    if isinstance(value, Mapping | list | tuple):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    text = repr(without_secrets(str(value))) if isinstance(value, str) else str(value)
    return "nothing" if value is None else text if len(text) <= 80 else f"{text[:77]}..."


def nearest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence to append, with its leading space; empty when nothing is near."""
    by_fold = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold()[:100], by_fold, n=1)
    return f" Did you mean {shown(prefix + by_fold[close[0]])}?" if close else ""


def is_blank(value: object) -> bool:
    """Left out, or left empty in a survey."""
    return value is None or (isinstance(value, str) and not value.strip())


def is_none(value: object) -> bool:
    """Null as Jinja writes it into text. Only where no word could be meant, such as a number."""
    return isinstance(value, str) and value.strip() == "None"


def tidied(value: object) -> str:
    """Plain hyphens and single spaces. Not for free text."""
    return " ".join(str(value).translate(_LOOKALIKES).split())


def keyword(value: object) -> str:
    """`Max-Restart` and `max restart` as `max_restart`."""
    return re.sub(r"[ -]+", "_", tidied(value).lower())


def read_text(value: object, place: str) -> str:
    if isinstance(value, bool):
        raise InputError(f"{place}: YAML read a word here as {value}. Put it in quotes.")
    if not isinstance(value, str | int | float):
        raise InputError(f"{place}: expected text, got {shown(value)}. Put it in quotes.")
    return str(value).strip()


def read_bool(value: object, place: str) -> bool:
    if keyword(value) not in BOOLEANS:
        raise InputError(f"{place}: expected true or false, got {shown(value)}.")
    return BOOLEANS[keyword(value)]


def read_choice(value: object, place: str, choices: Mapping[str, T] | Iterable[T]) -> T:
    """One of `choices`, or of their spellings when given as {spelling: choice}."""
    spellings = choices if isinstance(choices, Mapping) else {str(c): c for c in choices}
    for spelling, choice in spellings.items():
        if keyword(spelling) == keyword(value):
            return choice
    names = ", ".join(dict.fromkeys(map(str, spellings.values())))
    raise InputError(
        f"{place}: expected one of {names}; got {shown(value)}.{nearest(str(value), spellings)}"
    )


def read_number(value: object, place: str, most: float = math.inf) -> float:
    """Zero or more."""
    text = tidied(value).removeprefix("+")
    typed = re.fullmatch(_NUMBER, text) or (isinstance(value, float) and 0 <= value < math.inf)
    if not typed or float(text) > most:
        span = "of 0 or more" if most == math.inf else f"from 0 to {most:.0f}"
        raise InputError(f"{place}: expected a number {span}, got {shown(value)}.")
    return float(text)


def read_count(value: object, place: str, most: float = math.inf) -> int:
    number = read_number(value, place, most)
    if not number.is_integer():
        raise InputError(f"{place}: expected a whole number, got {shown(value)}.")
    return int(number)


def read_percent(value: object, place: str) -> float:
    text = tidied(value)
    explicit = text.endswith("%")
    number = read_number(text.removesuffix("%") if explicit else value, place, 100)
    if 0 < number < 1 and not explicit:
        raise InputError(
            f"{place}: this is a percentage, so {number:g} would mean {number:g} %."
            f' Write {number * 100:g} for {number * 100:g} %, or "{number:g}%" if you do mean that.'
        )
    return number


def read_duration(value: object, place: str, bare: int | None = 1) -> int:
    """Seconds, from `90s`, `1h 30m` or `2 days`.

    A number alone counts `bare` seconds each; with None it is refused, unless it is 0.
    """
    text = tidied(value).lower()
    if re.fullmatch(_NUMBER, text) and (bare or not float(text)):
        return round(float(text) * (bare or 0))
    parts = _DURATION_PART.findall(text[:100])
    if not parts or _DURATION_PART.sub("", text) or any(u not in SECONDS for _n, u in parts):
        raise InputError(
            f"{place}: expected a length of time with its unit, such as 30s, 15m, 24h or 7d;"
            f" got {shown(value)}."
        )
    return round(sum(float(number) * SECONDS[unit] for number, unit in parts))


def read_size(value: object, place: str) -> int:
    """Bytes, from `4G`, `4 GiB` or `512M`. As in Proxmox, a G is 1024 M."""
    size = re.fullmatch(rf"({_NUMBER}) ?([kmgt])(?:i?b)?|0", tidied(value).lower())
    if size is None:
        raise InputError(
            f"{place}: expected a size with its unit, such as 4G or 512M; got {shown(value)}."
        )
    return round(float(size[1]) * 2 ** (10 * " kmgt".index(size[2]))) if size[1] else 0


def read_items(value: object) -> list[object]:
    """A list, flattened and without its blanks; a single item is a list of one."""
    if isinstance(value, list | tuple):
        return [item for inner in value for item in read_items(inner)]
    return [] if is_blank(value) else [value]


def split_words(text: str) -> list[str]:
    """Split as Proxmox does, on commas, semicolons and spaces; `vm: 100` stays one word."""
    return re.findall(r"[^,; ]+", re.sub(r" ?: ?", ":", tidied(text)))


def read_list(value: object, place: str) -> list[str]:
    """Words from a list or from one string, each once."""
    texts = (read_text(item, place) for item in read_items(value))
    return list(dict.fromkeys(word for text in texts for word in split_words(text)))


def read_node(value: object, place: str, cluster: Cluster) -> str:
    """The name as Proxmox spells it, from any letter case, a full host name or an address."""
    name = read_text(value, place)
    if name in cluster.nodes:
        return name
    short = name.partition(".")[0]
    addresses = {node.ip: node.name for node in cluster.nodes.values() if node.ip}
    if name.strip("[]") in addresses:
        return addresses[name.strip("[]")]
    alike = [node for node in cluster.nodes if node.casefold() == short.casefold()]
    if short in alike or len(alike) == 1:
        return short if short in alike else alike[0]
    raise InputError(
        f"{place}: there is no node {shown(name)}.{nearest(short, cluster.nodes)}"
        f" The cluster has {listing(sorted(cluster.nodes))}."
    )
