"""The guests that no drain may stop."""

from __future__ import annotations

from dataclasses import replace

from .._model.cluster import Cluster
from .document import Policy
from .selectors import Finder


def never_shutdown(cluster: Cluster, policy: Policy) -> frozenset[str]:
    """A guest whose name is hidden, as on a node that is down, counts if a name could mean it."""
    if policy.never_shutdown is None:
        return frozenset()
    finder = Finder(cluster)
    hidden = finder.undecided(lenient := replace(policy.never_shutdown, optional=True))
    if any(cluster.guests[sid].status == "unknown" for sid in hidden):
        return hidden.union(finder.select(lenient))
    return frozenset(finder.select(policy.never_shutdown))
