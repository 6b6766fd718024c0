"""The policy's `accept`: findings that the operator has decided to live with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.phrases import listing
from ..._policy.accepted import spellings
from ..._policy.document import Acceptance, Policy
from ..._policy.values import nearest
from .finding import QUESTION_OF, Finding


def waived(
    findings: Iterable[Finding], policy: Policy | None, cluster: Cluster | None = None
) -> list[Finding]:
    """All the findings, the accepted ones with their reason. The cluster gives guests' names."""
    accepted = policy.accept if policy else ()
    if mistakes := [_no_such(one.finding) for one in accepted if one.finding not in QUESTION_OF]:
        raise InputError(mistakes)
    return [
        _waive(finding, [one for one in accepted if one.finding == finding.id], cluster)
        for finding in findings
    ]


def _no_such(name: str) -> str:
    hint = nearest(name, QUESTION_OF) or " docs/findings.md lists them."
    return f"accept: no finding is named {name!r}.{hint}"


def _waive(finding: Finding, entries: Sequence[Acceptance], cluster: Cluster | None) -> Finding:
    if not entries:
        return finding
    if whole := [entry.reason for entry in entries if not entry.subjects]:
        return replace(finding, accepted=whole[0])
    named = {subject: entry.reason for entry in entries for subject in entry.subjects}
    reasons = {one: _reason(one, named, cluster) for one in finding.about or finding.subjects}
    given = [reason for reason in reasons.values() if reason is not None]
    if not given:
        return finding
    if left := [subject for subject, reason in reasons.items() if reason is None]:
        note = f"The policy accepts this in part, but not for {listing(left)}."
        return replace(finding, message=f"{finding.message} {note}")
    return replace(finding, accepted="; ".join(dict.fromkeys(given)))


def _reason(subject: str, named: Mapping[str, str], cluster: Cluster | None) -> str | None:
    return next((named[name] for name in spellings(subject, cluster) if name in named), None)
