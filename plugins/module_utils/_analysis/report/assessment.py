"""The report's "assessment" section: the audit, the forecast, the history and the tuning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from ..._model.cluster import Cluster
from ..._model.phrases import count, listing
from ..._policy.document import Policy
from ..._policy.plan import plan_writes
from ..audit.audit import Audit
from ..audit.finding import QUESTIONS, SEVERITIES, Finding
from ..capacity.failover import Loss
from ..history.node_load import imbalance_over_time, thinned
from ..tuning.tune import Tuning
from .inventory import guest_rows, rule_rows
from .load_forecast import load_forecast

FIRST_THINGS = 4
CHART_POINTS = 360


def assessment(
    cluster: Cluster, policy: Policy | None, audit: Audit, tuning: Tuning | None = None
) -> dict[str, Any]:
    policy = policy or Policy()
    ahead = load_forecast(cluster, audit, policy, tuning)
    findings = _widest_first(audit.findings)
    writes = sorted(plan_writes(cluster, audit.cluster), key=lambda one: one.action != "delete")
    return {
        "with_policy": policy != Policy(),
        "ready": audit.ready,
        "verdict": verdict(audit),
        "findings": [finding.as_dict() for finding in findings],
        "first": _first_things(findings),
        "questions": _questions(findings, policy),
        "unread": dict(cluster.unread),
        **ahead,
        "failover": {
            "basis": audit.basis,
            "nodes": [_loss_row(audit.cluster, loss) for loss in audit.failover.values()],
        },
        "history": _history(cluster, ahead["forecast"]["threshold"]),
        "tuning": tuning and tuning.as_dict(),
        "changes": [str(write) for write in writes],
        "guests": guest_rows(audit),
        "rules": rule_rows(audit.cluster),
    }


def verdict(audit: Audit) -> dict[str, Any]:
    counts = Counter(finding.effective_severity for finding in audit.findings)
    accepted = sum(finding.accepted is not None for finding in audit.findings)
    if counts["blocker"]:
        kind, title = "blocked", "Not ready"
    elif counts["unknown"]:
        kind, title = "unknown", "No blocker found, but not everything could be checked"
    elif counts["warning"]:
        kind, title = "warnings", "Ready, with warnings"
    else:
        kind, title = "ready", "Ready"
    tally = [
        count(counts["blocker"], "blocker"),
        count(counts["warning"], "warning"),
        count(counts["unknown"], "unknown") if counts["unknown"] else "",
        count(counts["info"] - accepted, "note"),
        f"{accepted} accepted by the policy" if accepted else "",
    ]
    return {
        "kind": kind,
        "title": title,
        "text": f"{listing(filter(None, tally))}.",
        "counts": {severity: counts[severity] for severity in SEVERITIES},
    }


def _widest_first(findings: Sequence[Finding]) -> list[Finding]:
    """Among those of one id and severity, since only the first few are shown at once."""
    alike = groupby(findings, key=lambda one: (one.id, one.effective_severity))
    return [one for _key, some in alike for one in sorted(some, key=lambda f: -len(f.subjects))]


def _first_things(findings: Sequence[Finding]) -> list[int]:
    """The gravest findings, as indexes; one for each remedy, since a remedy may fix several."""
    chosen: dict[str, int] = {}
    for index, finding in enumerate(findings):
        if finding.effective_severity != "info":
            chosen.setdefault(
                finding.remedy if finding.effective_severity == "unknown" else finding.id, index
            )
    return list(chosen.values())[:FIRST_THINGS]


def _questions(findings: Sequence[Finding], policy: Policy) -> list[dict[str, Any]]:
    """Each question's findings, as indexes, with those of one id and weight together."""
    questions = []
    for text, ids in QUESTIONS.items():
        groups: dict[tuple[str, str, str | None], list[int]] = {}
        for index, one in enumerate(findings):
            if one.id in ids:
                groups.setdefault((one.id, one.severity, one.accepted), []).append(index)
        # Without zones that question was never asked, which is not the same as a pass.
        if groups or policy.zones or "zone-loss" not in ids:
            questions.append({"text": text, "groups": list(groups.values())})
    return questions


def _outcome(loss: Loss) -> str:
    """That HA has nothing to recover is no survival for a node whose guests all stay down."""
    if loss.survived and loss.outside_ha and not loss.recovered:
        return "unprotected"
    return {True: "survived", False: "not survived", None: "unknown"}[loss.survived]


def _loss_row(cluster: Cluster, loss: Loss) -> dict[str, Any]:
    def names(sids: Iterable[str]) -> list[str]:
        largest_first = sorted(sids, key=lambda sid: -(cluster.guests[sid].maxmem or 0))
        return [cluster.label(sid) for sid in largest_first]

    needs = {node: (use.needed + use.reserve) / use.total for node, use in loss.memory.items()}
    fullest = max(needs, key=needs.__getitem__, default=None)
    return {
        **loss.as_dict(),
        "outcome": _outcome(loss),
        "arrivals": dict(Counter(loss.recovered.values()).most_common()),
        "overfull": sorted(loss.overfull, key=lambda node: -loss.overfull[node].short),
        "stranded": names(loss.stranded),
        "unstartable": names(loss.unstartable),
        "outside_ha": names(loss.outside_ha),
        "fullest": fullest and {"node": fullest, "percent": round(100 * needs[fullest], 1)},
    }


def _history(cluster: Cluster, threshold: float) -> dict[str, Any]:
    charts = {}
    for timeframe in ("day", "week"):
        series = [
            (node.history or {}).get(timeframe) for node in cluster.nodes.values() if node.online
        ]
        known = [one for one in series if one]
        # The imbalance of only some nodes would be another figure.
        if len(known) == len(series) and len(points := imbalance_over_time(known)) > 1:
            above = sum(value > threshold for _time, value in points)
            charts[timeframe] = {
                "step": known[0].step,
                "points": [list(point) for point in thinned(points, CHART_POINTS)],
                "peak": max(value for _time, value in points),
                "percent_above": round(100 * above / len(points), 1),
            }
    return charts
