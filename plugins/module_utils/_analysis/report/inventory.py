"""The report's lists of guests and rules."""

from __future__ import annotations

from typing import Any

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.phrases import listing
from ..audit.audit import Audit

_UNRECOVERED = ("stranded", "stays down: no quorum", "cannot start", "no room")


def guest_rows(audit: Audit) -> list[dict[str, Any]]:
    """First those that HA would fail to recover, then those that cannot move freely."""
    fates = _fates(audit)
    rows: list[dict[str, Any]] = []
    for sid, ability in audit.mobility.items():
        guest, resource = audit.cluster.guests[sid], audit.cluster.resources.get(sid)
        rows.append(
            {
                "sid": sid,
                "vmid": guest.vmid,
                "name": guest.name,
                "node": guest.node,
                "memory": guest.maxmem,
                "ha": resource and resource.requested,
                "pinned": bool(resource and resource.pinned),
                "comment": resource and resource.comment,
                "mobility": ability.kind,
                "limits": list(ability.reasons),
                "if_node_lost": fates.get(sid, "unknown" if guest.running else "is not running"),
            }
        )
    order = ("immobile", "restricted", "unknown", "movable")
    return sorted(
        rows,
        key=lambda row: (
            not row["if_node_lost"].startswith(_UNRECOVERED),
            order.index(row["mobility"]),
            row["if_node_lost"] != "stays down",
            row["vmid"],
        ),
    )


def rule_rows(cluster: Cluster) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "enabled": rule.enabled,
            "keeps": _keeps(rule),
            "guests": [cluster.label(sid) for sid in sorted(rule.resources)],
            "comment": rule.comment,
        }
        for name, rule in sorted(cluster.rules.items(), key=lambda item: (item[1].enabled, item[0]))
    ]


def _fates(audit: Audit) -> dict[str, str]:
    fates: dict[str, str] = {}
    for loss in audit.failover.values():
        fates |= dict.fromkeys(loss.outside_ha, "stays down")
        fates |= dict.fromkeys(loss.stranded, "stranded")
        unstartable = set(loss.unstartable)
        unfitting = {sid for use in loss.overfull.values() for sid in use.unfitting}
        for sid, node in loss.recovered.items():
            if loss.quorum is False:
                fates[sid] = "stays down: no quorum"
            elif sid in unstartable:
                fates[sid] = f"cannot start on {node}"
            else:
                fates[sid] = f"{'no room' if sid in unfitting else 'restarts'} on {node}"
    return fates


def _keeps(rule: Rule) -> str:
    if not rule.is_node_rule:
        return "together" if rule.keeps_together else "apart"
    ranked = sorted(rule.nodes.items(), key=lambda item: (-item[1], item[0]))
    nodes = listing((f"{node} ({rank})" if rank else node for node, rank in ranked), 12)
    side = "on" if rule.affinity == "positive" else "off"
    return f"{'strictly' if rule.strict else 'preferably'} {side} {nodes}"
