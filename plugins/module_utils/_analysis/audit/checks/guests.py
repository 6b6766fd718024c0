"""Who cannot move?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._model.phrases import count, gibibytes
from ...placement.guest_config import Limit
from ..context import AuditContext
from ..finding import Finding, Severity, pin_patch, unknown
from .confinement import confining_rules

Affected = Mapping[str, Sequence[Limit]]  # by sid

_TOLD_IN_FULL = 4
_HEADLINES = {
    "guest-immobile": "cannot be moved while running",
    "guest-local-disk": "with disks on local storage",
    "guest-needs-node-rule": "with needs that only some nodes meet",
    "cpu-mismatch": "with the host's CPU type on unlike processors",
}
_AT_THE_ROOT = {
    "guest-immobile": "To free one, remove what ties it, or use a mapping that can migrate.",
    "guest-local-disk": "To free one, move its disks to shared storage, or replicate them.",
    "guest-needs-node-rule": "To free one, add what it needs to the other nodes.",
    "cpu-mismatch": "To free one, give it a CPU type that every node has, such as x86-64-v3.",
}
_CONSEQUENCES: Mapping[Severity, str] = {
    "blocker": "HA checks none of this, and could recover such a guest onto a node where it cannot"
    " start.",
    "warning": "The balancer checks none of this: once on, it may try such a move again and again.",
    "info": "As things stand, this matters only when a node is emptied for maintenance.",
}


def guest_findings(context: AuditContext) -> Iterator[Finding]:
    groups: dict[tuple[str, Severity], dict[str, list[Limit]]] = defaultdict(dict)
    for sid, ability in context.mobility.items():
        kinds: dict[tuple[str, bool], list[Limit]] = defaultdict(list)
        for limit in ability.limits:
            for name in _findings_for(limit):
                kinds[name, limit.unknown].append(limit)
        for (name, unsure), limits in kinds.items():
            groups[name, "unknown" if unsure else _severity(context, sid, limits)][sid] = limits
    for (name, severity), affected in groups.items():
        affected = dict(sorted(affected.items()))
        if severity == "unknown":
            told = _told(context, affected)
            yield unknown(name, f"Not known for {count(len(affected), 'guest')}: {told}.", affected)
        else:
            yield _finding(context, name, severity, affected)


def _findings_for(limit: Limit) -> list[str]:
    if limit.cause == "local-disk":
        return ["guest-local-disk", *(["guest-immobile"] if limit.blocks else [])]
    return {
        "device": ["guest-immobile"],
        "lock": ["guest-immobile"],
        "some-nodes": ["guest-needs-node-rule"],
        "cpu": ["cpu-mismatch"],
    }.get(limit.cause, [])


def _severity(context: AuditContext, sid: str, limits: Sequence[Limit]) -> Severity:
    if sid not in context.protected:
        return "info"
    allowed = context.rules.allowed(sid, context.cluster.nodes)
    if any(one.starts_on is not None and not one.starts_on.issuperset(allowed) for one in limits):
        return "blocker"
    targets = context.balancer_targets(sid)
    harmful = (
        one.blocks
        or one.copied_bytes is not None
        or (one.moves_to is not None and not one.moves_to.issuperset(targets))
        for one in limits
        if one.cause != "lock"  # a lock passes
    )
    return "warning" if targets and any(harmful) else "info"


def _told(context: AuditContext, affected: Affected) -> str:
    by_reason = defaultdict(list)
    for sid, limits in affected.items():
        by_reason[", ".join(limit.text for limit in limits)].append(sid)
    shown = list(by_reason.items())[:_TOLD_IN_FULL]
    told = [f"{context.cluster.labels(sids)}: {reason}" for reason, sids in shown]
    rest = len(affected) - sum(len(sids) for _reason, sids in shown)
    return "; ".join([*told, *([f"and {rest} more"] if rest else [])])


def _finding(context: AuditContext, name: str, severity: Severity, affected: Affected) -> Finding:
    copied = sum(limit.copied_bytes or 0 for limits in affected.values() for limit in limits)
    size = f", {gibibytes(copied)} to copy" if copied else ""
    remedy, policy_patch = _remedy(context, severity, affected)
    return Finding(
        name,
        severity,
        tuple(affected),
        f"{count(len(affected), 'guest')} {_HEADLINES[name]}{size}. {_told(context, affected)}."
        f" {_CONSEQUENCES[severity]}",
        f"{_AT_THE_ROOT[name]} {remedy}".strip(),
        {
            "guests": len(affected),
            "copied_bytes": copied,
            "reasons": {sid: [limit.text for limit in limits] for sid, limits in affected.items()},
        },
        policy_patch,
    )


def _remedy(
    context: AuditContext, severity: Severity, affected: Affected
) -> tuple[str, dict[str, Any]]:
    if severity == "info":
        return "", {}
    if severity == "warning":
        return "Until then, keep the balancer away:", pin_patch(affected)
    rules = confining_rules(context, affected)
    if not rules:
        return "Otherwise take it out of HA: its other rules leave no way to confine it.", {}
    stuck = [
        sid
        for sid in affected
        if context.mobility[sid].movable_to != context.mobility[sid].startable_on
    ]
    return (
        "Until then, confine it, as the playbooks do with a guest that they enrol:",
        {"rules": rules, **(pin_patch(stuck) if stuck else {})},
    )
