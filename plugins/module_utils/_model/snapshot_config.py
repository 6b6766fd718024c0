"""The scheduler options, resources and rules, from and to the API's spelling."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .cluster import Row
from .config import MARGIN, THRESHOLD, Crs, Resource, Rule, crs_text, is_true
from .snapshot_fields import as_amount, as_flag, as_text, as_whole, known_keys, one_of, split_list


def parse_crs(value: Row | str | None) -> Crs:
    """Read the object that the API returns, or the `k=v,k=v` text that it takes."""
    if isinstance(value, str):
        value = dict(item.strip().split("=", 1) for item in value.split(",") if item.strip())
    crs = Crs({key: crs_text(item) for key, item in (value or {}).items() if item is not None})
    one_of(crs.mode, "basic", "static", "dynamic")
    one_of(crs.method, "bruteforce", "topsis")
    for figure in (crs.stored.get(THRESHOLD), crs.stored.get(MARGIN), crs.hold_duration):
        as_amount(figure)
    return crs


def parse_resource(row: Row) -> Resource:
    get = row.get
    return Resource(
        str(row["sid"]),
        one_of(get("state"), None, "started", "stopped", "enabled", "disabled", "ignored"),
        as_flag(get("failback")),
        as_flag(get("auto-rebalance")),
        as_whole(get("max_restart")),
        as_whole(get("max_relocate")),
        as_text(get("comment")),
        as_text(get("group")),
    )


def dump_resource(resource: Resource) -> dict[str, Any]:
    return known_keys(
        {
            "sid": resource.sid,
            "state": resource.state,
            "failback": as_whole(resource.failback),
            "auto-rebalance": as_whole(resource.auto_rebalance),
            "max_restart": resource.max_restart,
            "max_relocate": resource.max_relocate,
            "comment": resource.comment,
            "group": resource.group,
        }
    )


def parse_rule(row: Row) -> Rule:
    nodes = row.get("nodes")
    if not isinstance(nodes, Mapping):
        nodes = dict(item.partition(":")[::2] for item in split_list(nodes))
    return Rule(
        name=str(row["rule"]),
        type=one_of(row["type"], "node-affinity", "resource-affinity"),
        resources=frozenset(split_list(row.get("resources"))),
        affinity=one_of(row.get("affinity", "positive"), "positive", "negative"),
        nodes={str(node): int(priority or 0) for node, priority in nodes.items()},
        strict=as_flag(row.get("strict")),
        enabled=not is_true(row.get("disable")),
        comment=as_text(row.get("comment")),
    )


def dump_rule(rule: Rule) -> dict[str, Any]:
    nodes = sorted(f"{node}:{rank}" if rank else node for node, rank in rule.nodes.items())
    return known_keys(
        {
            "rule": rule.name,
            "type": rule.type,
            "affinity": rule.affinity,
            "resources": ",".join(sorted(rule.resources)),
            "nodes": ",".join(nodes) or None,
            "strict": as_whole(rule.strict),
            "disable": None if rule.enabled else 1,
            "comment": rule.comment,
        }
    )
