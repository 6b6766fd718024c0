"""Whom an entry of the policy's `accept` means."""

from __future__ import annotations

from collections.abc import Collection

from .._model.cluster import Cluster
from .document import Policy


def spellings(subject: str, cluster: Cluster | None) -> list[str]:
    """A guest may be named by its sid, its id or its name."""
    guest = cluster.guests.get(subject) if cluster else None
    return [name for name in (subject, subject.partition(":")[2], guest and guest.name) if name]


def accepts(policy: Policy, findings: Collection[str], subject: str, cluster: Cluster) -> bool:
    """Whether one of the findings is accepted for that guest or node."""
    names = set(spellings(subject, cluster))
    return any(
        one.finding in findings and (not one.subjects or names.intersection(one.subjects))
        for one in policy.accept
    )
