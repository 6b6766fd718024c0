"""The entries of `resources` and `rules`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Literal

from .._model.config import Affinity, RuleType
from .._model.errors import InputError
from .._model.notes import is_lock_rule
from .document import ResourceEntry, RuleEntry, Selection
from .parse_selectors import read_selection
from .section import Keys, Mistakes, Section
from .values import (
    is_blank,
    keyword,
    read_bool,
    read_choice,
    read_count,
    read_items,
    read_list,
    read_text,
    shown,
)

RESOURCE_KEYS = Keys(
    "guests exclude optional state ha_state failback auto_rebalance max_restart max_relocate"
    " comment",
    {
        **dict.fromkeys(("guest", "sid", "vmid", "name"), "guests"),
        "hastate": "ha_state",
        "nofailback": "nofailback",
    },
    {"group": "Rules replaced HA groups in Proxmox VE 9: list the guests in a node rule."},
)
RULE_KEYS = Keys(
    "name type affinity resources exclude optional members nodes strict enabled comment state",
    {
        "rule": "name",
        "guests": "resources",
        "restricted": "strict",
        **dict.fromkeys(("disable", "disabled"), "disable"),
    },
    {
        "force": "Leave it out: a rule whose type changes is replaced, and put back on failure.",
        **dict.fromkeys(("failback", "nofailback"), "Set `failback` under `resources`."),
    },
)
PRESENCE = ("present", "absent")
HA_STATES = {
    **{state: state for state in ("started", "stopped", "disabled", "ignored")},
    **dict.fromkeys(("enabled", "running"), "started"),
}
TYPES: Mapping[str, RuleType] = {
    "node-affinity": "node-affinity",
    "resource-affinity": "resource-affinity",
    "node": "node-affinity",
    "resource": "resource-affinity",
}
AFFINITIES: Mapping[str, Affinity] = {
    **dict.fromkeys(("positive", "affinity", "together", "keep together"), "positive"),
    **dict.fromkeys(("negative", "anti-affinity", "antiaffinity", "avoid"), "negative"),
    **dict.fromkeys(("apart", "keep apart", "separate", "keep separate"), "negative"),
}
MEMBERS: tuple[Literal["exact", "add", "remove"], ...] = ("exact", "add", "remove")
_RULE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]+")
_RANKED_NODE = re.compile(r"(\[.*\]|[^:]*):([^:]*)")


def read_resource(data: object, place: str, mistakes: Mistakes) -> ResourceEntry:
    entry = data if isinstance(data, Mapping) else {"guests": data}
    section = Section(entry, place, RESOURCE_KEYS, mistakes)
    selection = read_selection(section, "guests")
    if selection is None:
        section.require("guests", '[100, "tag:prod"]')
    # Proxmox's own name for `ha_state` is `state`.
    power = "state" if keyword(section.values.get("state")) in HA_STATES else "ha_state"
    if power == "state" and section.has("ha_state"):
        section.refuse("beside `ha_state` this is present or absent.", "state")
    presence = None if power == "state" else section.read("state", read_choice, PRESENCE)
    comment = _comment(section)
    fields = {
        "state": section.read(power, read_choice, HA_STATES),
        "failback": _either_way(section, "failback", "nofailback"),
        "auto_rebalance": section.read("auto_rebalance", read_bool),
        "max_restart": section.read("max_restart", read_count),
        "max_relocate": section.read("max_relocate", read_count),
        # Composed, an accent that macOS typed is a Latin-1 letter, which Proxmox can keep.
        "comment": comment and unicodedata.normalize("NFC", comment),
    }
    given = {key: value for key, value in fields.items() if value is not None}
    return ResourceEntry(selection or Selection(()), presence == "absent", given, place)


def read_rule(data: object, place: str, mistakes: Mistakes) -> RuleEntry:
    section = Section(data, place, RULE_KEYS, mistakes)
    section.require("name", "db-apart")
    return RuleEntry(
        name=section.read("name", _read_rule_name) or "",
        absent=section.read("state", read_choice, PRESENCE) == "absent",
        type=section.read("type", read_choice, TYPES),
        affinity=section.read("affinity", read_choice, AFFINITIES),
        selection=read_selection(section, "resources"),
        members=section.read("members", read_choice, MEMBERS) or "exact",
        nodes=_nodes(section),
        strict=section.read("strict", read_bool),
        enabled=_either_way(section, "enabled", "disable"),
        comment=_comment(section),
        place=place,
        flawed=section.flawed,
    )


def _either_way(section: Section, key: str, opposite: str) -> bool | None:
    value, inverse = section.read(key, read_bool), section.read(opposite, read_bool)
    if inverse is not None and value == inverse:
        section.refuse(f"`{opposite}` says the opposite. Keep one.", key)
    return value if inverse is None else not inverse


def _comment(section: Section) -> str | None:
    if section.values.get("comment") is None:
        return None
    return section.read("comment", read_text) or ""


def _read_rule_name(value: object, place: str) -> str:
    name = read_text(value, place)
    if not _RULE_NAME.fullmatch(name):
        raise InputError(
            f"{place}: Proxmox does not take {shown(name)} as a rule's name. Use two or more of"
            " A-Z, a-z, 0-9, - and _, beginning with a letter."
        )
    if is_lock_rule(name):
        raise InputError(f"{place}: the name {name} is kept for this collection. Choose another.")
    return name


def _nodes(section: Section) -> dict[str, int] | None:
    if section.values.get("nodes") is None:
        return None
    place = section.at("nodes")
    pairs: list[tuple[str, object]] = []
    with section.mistakes.noted():
        pairs += _ranked_nodes(section.values["nodes"], place)
        if not pairs:
            section.refuse("the list is empty. Name a node, as in {pve1: 2, pve2: 1}.", "nodes")
    nodes: dict[str, int] = {}
    for name, typed in pairs:
        with section.mistakes.noted():
            rank = 0 if is_blank(typed) else read_count(typed, f"{place}.{name}")
            if nodes.setdefault(name, rank) != rank:
                section.refuse(f"{name} is given two priorities. Keep one.", "nodes")
    return nodes


def _ranked_nodes(value: object, place: str) -> Iterator[tuple[str, object]]:
    for item in read_items(value):
        if isinstance(item, Mapping):
            for name, rank in item.items():
                if rank is None:  # YAML reads {pve1:2} as a key without a value
                    yield from _ranked_nodes(name, place)
                else:
                    yield read_text(name, place), rank
            continue
        for word in read_list(item, place):
            ranked = _RANKED_NODE.fullmatch(word)
            yield (ranked[1], ranked[2]) if ranked else (word, None)
