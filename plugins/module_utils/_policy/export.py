"""A cluster's present settings as a policy. Applying it changes nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._model.cluster import Cluster
from .._model.config import Crs, Resource, Rule
from .comments import stood_up
from .parse_crs import API_KEYS
from .selectors import vmid_of


def export_policy(cluster: Cluster) -> dict[str, Any]:
    """Guests go by sid: a name can repeat, and Proxmox gives none while its node is down."""
    policy = {
        "crs": _crs(cluster.crs),
        "resources": _resources(cluster.resources.values()),
        "rules": [
            rule_entry(stood_up(cluster.rules[name]), cluster) for name in sorted(cluster.rules)
        ],
    }
    return {key: section for key, section in policy.items() if section}


def _crs(crs: Crs) -> dict[str, Any]:
    given = (key for key, api_key in API_KEYS.items() if key == "mode" or api_key in crs.stored)
    return crs_settings(crs, given)


def crs_settings(crs: Crs, keys: Iterable[str]) -> dict[str, Any]:
    return {key: _figure(getattr(crs, key)) for key in keys}


def _figure(value: object) -> object:
    if not isinstance(value, float):
        return value
    if 0 < value < 1:
        return f"{value:.15f}".rstrip("0") + "%"
    return int(value) if value.is_integer() else value


def _resources(resources: Iterable[Resource]) -> list[dict[str, Any]]:
    alike: dict[tuple[tuple[str, object], ...], list[str]] = {}
    for resource in sorted(resources, key=lambda resource: vmid_of(resource.sid)):
        alike.setdefault(tuple(_settings(resource).items()), []).append(resource.sid)
    return [{"guests": sids, **dict(settings)} for settings, sids in alike.items()]


def _settings(resource: Resource) -> dict[str, object]:
    # With started or stopped, a nightly run would undo whoever stops or starts a guest.
    state = resource.state if resource.state in ("disabled", "ignored") else None
    # On a container, true would say that the user means the balancer to restart it.
    free = None if resource.sid.startswith("ct:") else True
    return _given(
        ha_state=state,
        failback=resource.fails_back,
        auto_rebalance=False if resource.pinned else free,
        max_restart=resource.max_restart,
        max_relocate=resource.max_relocate,
        comment=_comment(resource.comment),
    )


def rule_entry(rule: Rule, cluster: Cluster) -> dict[str, Any]:
    members = sorted((sid for sid in rule.resources if sid in cluster.resources), key=vmid_of)
    nodes = dict(sorted(rule.nodes.items()))
    return _given(
        name=rule.name,
        type=rule.type,
        affinity=rule.affinity,
        resources=members or None,
        nodes=(nodes if any(nodes.values()) else list(nodes)) or None,
        strict=bool(rule.strict) if rule.is_node_rule else None,
        enabled=rule.enabled,
        comment=_comment(rule.comment),
    )


def _comment(comment: str | None) -> str | None:
    """One that would be read back differently is left out, and so left alone."""
    return comment if comment and comment == comment.strip() else None


def _given(**settings: object) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
