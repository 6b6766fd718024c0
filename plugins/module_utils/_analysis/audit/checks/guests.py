"""Who cannot move?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._model.phrases import count, gibibytes
from ...placement.limit import Limit
from ..context import AuditContext
from ..finding import Finding, Severity, pin_patch, unknown
from .confinement import confining_rules

Affected = Mapping[str, Sequence[Limit]]  # by sid

_TOLD_IN_FULL = 4
_HEADLINES = {
    "guest-immobile": "cannot be moved while running",
    "guest-local-disk": "with disks on local storage",
    "guest-needs-node-rule": "with needs that only some nodes meet",
    "cpu-mismatch": "with the host's CPU type on different processors",
}
_AT_THE_ROOT = {
    "guest-immobile": "To let one move, remove the cause, or use a mapping that can migrate.",
    "guest-local-disk": "To let one move, move its disks to shared storage, or replicate them.",
    "guest-needs-node-rule": "To let one move, add what it needs to the other nodes.",
    "cpu-mismatch": "To let one move, give it a CPU type that every node has{example}.",
}
_FINDING_OF = {
    **dict.fromkeys(("device", "lock", "unread"), "guest-immobile"),
    **dict.fromkeys(("mapping", "device-busy", "storage", "bridge"), "guest-needs-node-rule"),
    **dict.fromkeys(("snippet", "snippet-missing", "threads", "cpu-type"), "guest-needs-node-rule"),
    "local-disk": "guest-local-disk",
    **dict.fromkeys(("cpu-host", "way-back"), "cpu-mismatch"),
}
_SNIPPET_REMEDY = (
    "Put the snippet on shared storage, or copy it to every node and accept this. Proxmox lists"
    " snippets only to a token with Datastore.Allocate."
)
_CONSEQUENCES: Mapping[Severity, str] = {
    "blocker": "HA checks none of this, and could recover such a guest onto a node where it cannot"
    " start.",
    "warning": "The balancer checks none of this: once on, it may try such a move again and again.",
    "info": "For now, this matters only when a node is emptied for maintenance.",
}


def guest_findings(context: AuditContext) -> Iterator[Finding]:
    groups: dict[tuple[str, Severity], dict[str, list[Limit]]] = defaultdict(dict)
    doubtful: dict[str, dict[str, list[Limit]]] = defaultdict(dict)
    unchecked: dict[str, list[Limit]] = {}
    for sid, ability in context.mobility.items():
        kinds: dict[tuple[str, bool], list[Limit]] = defaultdict(list)
        for limit in ability.limits:
            for name in _findings_for(limit):
                kinds[name, limit.unknown].append(limit)
        for (name, unsure), limits in kinds.items():
            if not unsure:
                groups[name, _severity(context, sid, limits)][sid] = limits
            elif any(one.risky for one in limits):
                unchecked[sid] = limits
            elif any(one.sure_on is not None for one in limits):
                doubtful[name][sid] = limits
            else:
                groups[name, "unknown"][sid] = limits
    for (name, severity), affected in groups.items():
        affected = dict(sorted(affected.items()))
        if severity == "unknown":
            yield unknown(name, _not_known(context, affected), affected)
        else:
            yield _finding(context, name, severity, affected)
    for name, affected in doubtful.items():
        remedy = (
            "Check by hand that every node can start it, and accept this. Otherwise confine it."
        )
        yield Finding(name, "unknown", tuple(affected), _not_known(context, affected), remedy)
    yield from _unchecked_snippets(context, unchecked)


def _not_known(context: AuditContext, affected: Affected) -> str:
    return f"Not known for {count(len(affected), 'guest')}: {_told(context, affected)}."


def _unchecked_snippets(context: AuditContext, affected: Affected) -> Iterator[Finding]:
    """More often than not, a file on local storage is on one node only."""
    groups: dict[Severity, dict[str, Sequence[Limit]]] = defaultdict(dict)
    for sid, limits in sorted(affected.items()):
        roams = len(context.rules.allowed(sid, context.cluster.nodes)) > 1
        groups["warning" if sid in context.protected and roams else "info"][sid] = limits
    for severity, group in groups.items():
        message = f"{_told(context, group)}. A guest does not start on a node without the file."
        yield Finding("guest-needs-node-rule", severity, tuple(group), message, _SNIPPET_REMEDY)


def _findings_for(limit: Limit) -> list[str]:
    also = ["guest-immobile"] if limit.code == "local-disk" and limit.blocks else []
    return [_FINDING_OF[limit.code], *also] if limit.code in _FINDING_OF else []


def _severity(context: AuditContext, sid: str, limits: Sequence[Limit]) -> Severity:
    if sid not in context.protected:
        return "info"
    allowed = context.rules.allowed(sid, context.cluster.nodes)
    if any(one.refuses(node, "cold") for one in limits for node in allowed):
        return "blocker"
    targets = context.balancer_targets(sid)
    harmful = (
        one.risky
        or one.copied_bytes is not None
        or any(one.refuses(node, "live") for node in targets)
        for one in limits
        if one.code != "lock"  # a lock passes
    )
    return "warning" if targets and any(harmful) else "info"


def _told(context: AuditContext, affected: Affected) -> str:
    by_reason = defaultdict(list)
    for sid, limits in affected.items():
        by_reason[", ".join(limit.text for limit in limits)].append(sid)

    def harm(sids: list[str]) -> tuple[bool, int]:
        limits = affected[sids[0]]
        return any(one.blocks for one in limits), sum(one.copied_bytes or 0 for one in limits)

    shown = list(by_reason.items())
    if len(shown) > _TOLD_IN_FULL:
        shown = sorted(shown, key=lambda pair: harm(pair[1]), reverse=True)[:_TOLD_IN_FULL]
    told = [f"{context.cluster.labels(sids)}: {reason}" for reason, sids in shown]
    rest = len(affected) - sum(len(sids) for _reason, sids in shown)
    return "; ".join([*told, *([f"and {rest} more"] if rest else [])])


def _finding(context: AuditContext, name: str, severity: Severity, affected: Affected) -> Finding:
    copied = sum(limit.copied_bytes or 0 for limits in affected.values() for limit in limits)
    size = f", {gibibytes(copied)} to copy" if copied else ""
    remedy, policy_patch = _remedy(context, severity, affected)
    common = context.mobility.offers.processors.best_common_type()
    advice = _AT_THE_ROOT[name].format(example=f", such as {common}" if common else "")
    codes = {limit.code for limits in affected.values() for limit in limits}
    if "cpu-type" in codes and common:
        advice += f" Every node can run the CPU type {common}."
    return Finding(
        name,
        severity,
        tuple(affected),
        f"{count(len(affected), 'guest')} {_HEADLINES[name]}{size}. {_told(context, affected)}."
        f" {_CONSEQUENCES[severity]}",
        f"{advice} {remedy}".strip(),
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
        return "Until then, pin it:", pin_patch(affected)
    if all(context.mobility[sid].startable_on is None for sid in affected):
        return "", {}  # the file is on no node, so no rule helps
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
