"""JSON Schema for single values, in each spelling that the parser takes. Blank means left out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ansible_collections.evenkeel.pve.plugins.module_utils._policy import parse_selectors, values

Schema = dict[str, Any]

_GAP = r"(_|[-\u2010-\u2014\u2212\s]+)"
_NUMBER = r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)"


def spelled(words: Iterable[str]) -> str:
    """In any letter case, and with blanks or hyphens for underscores. JSON Schema has no flags."""

    def either_case(word: str) -> str:
        return re.sub("[a-z]", lambda one: f"[{one[0].upper()}{one[0]}]", word).replace("_", _GAP)

    return f"({'|'.join(map(either_case, dict.fromkeys(map(values.keyword, words))))})"


def whole(pattern: str) -> str:
    return rf"^\s*{pattern}\s*$"


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def choice(*tables: Mapping[str, str] | Iterable[str]) -> Schema:
    """An editor offers the usual spellings."""
    pairs = {k: t[k] if isinstance(t, Mapping) else k for t in tables for k in t}
    others = {"type": ["string", "null"], "pattern": whole(spelled(pairs) + "?")}
    return {"anyOf": [{"enum": list(dict.fromkeys(pairs.values()))}, others]}


def _amount(pattern: str, kind: str = "number", **limits: int) -> Schema:
    written = {"pattern": whole(f"({pattern})?")}
    return {"type": [kind, "string", "null"], "minimum": 0, **limits, **written}


def _nested(name: str, mapping: Schema | None = None) -> Schema:
    """A word, several in one string, or lists of them."""
    kinds = ["array", "string", "number", "null", *["object"] * bool(mapping)]
    return {"type": kinds, "items": ref(name), **(mapping or {})}


_DURATION = rf"({_NUMBER}\s*{spelled(values.SECONDS)}\s*)+"
_SELECTOR_KEYS = [*parse_selectors.TYPES, *parse_selectors.LABELS, "query"]

DEFINITIONS: Schema = {
    "text": {"type": ["string", "number", "null"]},
    "flag": {
        "type": ["boolean", "integer", "string", "null"],
        "minimum": 0,
        "maximum": 1,
        "pattern": whole(spelled(values.BOOLEANS) + "?"),
    },
    "number": _amount(_NUMBER),
    "count": _amount(r"\+?[0-9]+(\.0*)?", "integer"),
    "percent": _amount(rf"{_NUMBER}\s*%?", maximum=100),
    "rounds": _amount(rf"{_NUMBER}\s*{spelled(['round', 'rounds'])}?|{_DURATION}", "integer"),
    "seconds": _amount(f"{_NUMBER}|{_DURATION}"),
    "duration": _amount(rf"0+(\.0*)?|{_DURATION}", maximum=0),
    "size": _amount(rf"0|{_NUMBER}\s*[KkMmGgTt]([Ii]?[Bb])?", maximum=0),
    "words": _nested("words"),
    "nodes": _nested("nodes", {"additionalProperties": ref("count")}),
    "selectors": _nested(
        "selectors",
        {
            "propertyNames": {"pattern": whole(spelled(_SELECTOR_KEYS))},
            "additionalProperties": ref("words"),
        },
    ),
}
