"""A policy as people write it, read into a `Policy`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from .._model.errors import InputError
from .document import FORMAT, Policy, QuietPeriod, RuleEntry, Selection
from .limits import MOST_RESOURCES, MOST_RULES
from .mapping import as_mapping
from .parse_crs import API_KEYS, read_crs
from .parse_extras import (
    read_acceptance,
    read_failover,
    read_probe,
    read_rollout,
    read_spread,
    read_zones,
)
from .parse_ha import read_resource, read_rule
from .parse_selectors import read_selectors
from .quiet_hours import parse_period
from .section import Keys, Mistakes, Section
from .values import is_blank, read_count, read_items, shown

T = TypeVar("T")

KEYS = Keys(
    "crs resources rules zones spread probes quiet_hours rollout failover never_shutdown accept"
    " format",
    advice={
        **dict.fromkeys(API_KEYS, "It belongs under `crs`."),
        "guests": "It belongs in an entry of `resources`.",
        "groups": "Rules replaced HA groups in Proxmox VE 9: write node-affinity `rules`.",
        "prune": "It is an option of ha_policy; for the playbooks, set evenkeel_prune.",
        "evenkeel_policy": "A policy file holds the policy itself: remove this line.",
    },
)


def parse_policy(data: object) -> Policy:
    """Read a mapping, YAML or JSON text, or nothing. Raises InputError with every mistake."""
    policy = draft_policy(data)
    Mistakes(policy.mistakes).raise_any()
    return policy


def draft_policy(data: object, *, bare: bool = False) -> Policy:
    """Keep the mistakes, for `desired_state` to report with those that only a cluster shows.

    `bare` is for a module's options, whose places are their own names.
    """
    mistakes = Mistakes()
    top = Section(as_mapping(data), "", KEYS, mistakes)
    _check_format(top)
    crs, resets_crs = read_crs(top.values.get("crs"), "" if bare else "crs", mistakes)

    def entries(
        key: str, read: Callable[[object, str, Mistakes], T], most: int = MOST_RESOURCES
    ) -> tuple[T, ...]:
        found = _entries(top.values.get(key), key, most)
        return tuple(read(item, "" if bare else place, mistakes) for place, item in found)

    resources = entries("resources", read_resource)
    rules = entries("rules", read_rule, MOST_RULES)
    zones = read_zones(top.values.get("zones"), mistakes)
    spread = entries("spread", read_spread)
    _check_names("rules", _defined_names(rules), mistakes)
    _check_names("spread", (one.name for one in spread), mistakes)
    if not top.has("zones") and not top.flawed and any(one.across == "zones" for one in spread):
        top.refuse("there are no `zones` to spread across. Add them, or `across: nodes`.", "spread")
    return Policy(
        crs=crs,
        resources=resources,
        rules=rules,
        zones=zones,
        spread=spread,
        probes=entries("probes", read_probe),
        quiet_hours=tuple(_periods(top.values.get("quiet_hours"), mistakes)),
        rollout=read_rollout(top.values.get("rollout"), mistakes),
        failover=read_failover(top.values.get("failover"), mistakes),
        never_shutdown=_selection(top, "never_shutdown"),
        accept=entries("accept", read_acceptance),
        resets_crs=resets_crs,
        sections=frozenset(key for key, value in top.values.items() if _is_given(value)),
        mistakes=tuple(mistakes.found),
    )


def _is_given(value: object) -> bool:
    """An empty list says "none"; a blank, or a list of blanks, says nothing."""
    return value == [] or bool(read_items(value))


def _selection(top: Section, key: str) -> Selection | None:
    selectors = read_selectors(top.values.get(key), key, top.mistakes)
    return Selection(selectors, place=key) if selectors else None


def _check_format(top: Section) -> None:
    if top.read("format", read_count) not in (None, FORMAT):
        raise InputError(
            f"The policy has format {top.values['format']}, and this release reads format {FORMAT}."
            " Upgrade evenkeel.pve."
        )


def _entries(value: object, key: str, most: int) -> list[tuple[str, object]]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > most:
        raise InputError(f"{key}: {len(items):,} entries are more than the limit of {most:,}.")
    return [(f"{key}[{index}]", item) for index, item in enumerate(items) if not is_blank(item)]


def _defined_names(rules: Iterable[RuleEntry]) -> Iterator[str]:
    """Blank for an entry that amends an earlier one or repeats it, as the audit's remedies do."""
    earlier: dict[str, RuleEntry] = {}
    for rule in rules:
        bare = not (rule.selection or rule.nodes or rule.type or rule.affinity or rule.absent)
        amends = rule.members != "exact" or (bare and rule.enabled is not None)
        same = replace(
            rule, place="", selection=rule.selection and replace(rule.selection, place="")
        )
        again = rule.name in earlier and (amends or (not bare and same == earlier[rule.name]))
        earlier.setdefault(rule.name, same)
        yield "" if again else rule.name


def _check_names(key: str, names: Iterable[str], mistakes: Mistakes) -> None:
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and first.setdefault(name, index) != index:
            mistakes.add(
                f"{key}[{index}].name: {shown(name)} is given twice, first in"
                f" {key}[{first[name]}]. Merge the two, or rename one."
            )


def _periods(value: object, mistakes: Mistakes) -> Iterator[QuietPeriod]:
    for place, item in _entries(value, "quiet_hours", MOST_RULES):
        with mistakes.noted():
            yield parse_period(item, place)
