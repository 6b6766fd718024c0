"""The policy that takes a change back, and touches nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from .._model.cluster import Cluster
from .._model.config import Crs, Resource
from .comments import done_waiting, stood_up
from .desired import in_effect
from .export import crs_settings, rule_entry
from .parse_crs import API_KEYS
from .selectors import vmid_of

_FIELDS = ("failback", "auto_rebalance", "max_restart", "max_relocate", "comment")


def undo_policy(before: Cluster, after: Cluster) -> dict[str, Any]:
    """A policy cannot unset a single key, so one that was unset gets Proxmox's default."""
    policy = {
        "crs": _crs(before, after),
        "resources": _resources(before, after),
        "rules": _rules(before, after),
    }
    return {key: section for key, section in policy.items() if section}


def before_own_edits(plans: Sequence[tuple[Cluster, Cluster]]) -> Cluster:
    """Of a run that planned again after a conflict. What others wrote meanwhile stays in it."""
    start = plans[-1][0]
    for have, want in reversed(plans[:-1]):
        start = replace(
            start,
            crs=Crs(_reverted(start.crs.stored, have.crs.stored, want.crs.stored)),
            resources=_reverted(start.resources, have.resources, want.resources),
            rules=_reverted(start.rules, have.rules, want.rules),
        )
    return start


def _reverted(
    now: Mapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]
) -> dict[str, Any]:
    result = dict(now)
    for key in (one for one in {**old, **new} if old.get(one) != new.get(one)):
        if key not in old:
            result.pop(key, None)
        elif key not in new or isinstance(old[key], str):
            result[key] = old[key]
        elif key in now:
            was = {one.name: getattr(old[key], one.name) for one in fields(old[key])}
            edited = {name: was[name] for name in was if was[name] != getattr(new[key], name)}
            result[key] = replace(now[key], **edited)
    return result


def _crs(before: Cluster, after: Cluster) -> dict[str, Any]:
    if after.crs.stored and not before.crs.stored:
        return {"state": "absent"}
    changed = (key for key in API_KEYS if getattr(before.crs, key) != getattr(after.crs, key))
    return crs_settings(before.crs, changed)


def _resources(before: Cluster, after: Cluster) -> list[dict[str, Any]]:
    alike: dict[tuple[tuple[str, object], ...], list[str]] = {}
    for sid in sorted({*before.resources, *after.resources}, key=vmid_of):
        old, new = before.resources.get(sid), after.resources.get(sid)
        # The resource of a deleted guest cannot be made again.
        if old != new and (new or sid in after.guests) and (entry := _restoring(old, new)):
            alike.setdefault(tuple(entry.items()), []).append(sid)
    return [{"guests": sids, **dict(entry)} for entry, sids in alike.items()]


def _restoring(old: Resource | None, new: Resource | None) -> dict[str, object]:
    if old is None:
        return {"state": "absent"}
    old = done_waiting(old)
    if new is None:
        # Without a state it is enrolled as it is then, and is neither started nor stopped.
        state = {"ha_state": old.state} if old.state in ("disabled", "ignored") else {}
        kept = {name: getattr(old, name) for name in _FIELDS if getattr(old, name) is not None}
        return {"state": "present", **state, "auto_rebalance": not old.pinned, **kept}
    state = {"ha_state": old.requested} if old.requested != new.requested else {}
    changed = (name for name in _FIELDS if in_effect(old, name) != in_effect(new, name))
    return {**state, **{name: in_effect(old, name) for name in changed}}


def _rules(before: Cluster, after: Cluster) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for name in sorted({*before.rules, *after.rules}):
        old = before.rules.get(name)
        if old is None:
            entries.append({"name": name, "state": "absent"})
        elif old != after.rules.get(name):
            cleared = {} if old.comment else {"comment": ""}
            entries.append(rule_entry(stood_up(old), before) | cleared)
    return entries
