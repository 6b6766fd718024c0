"""Node losses that are not survived, for causes that the operator has decided to live with."""

from __future__ import annotations

from ..._model.cluster import Cluster
from ..._policy.accepted import accepts
from ..._policy.document import Policy
from .failover import Loss

# The findings that say why HA sends a guest where it cannot start.
CANNOT_START = (
    *("failover-device", "guest-immobile", "guest-local-disk", "guest-needs-node-rule"),
    *("cpu-mismatch", "storage-inactive", "replica-unusable"),
)


def lacks_accepted_quorum(loss: Loss, cluster: Cluster, policy: Policy) -> bool:
    return loss.quorum is False and accepts(policy, ["too-few-nodes"], loss.node, cluster)


def accepted_down(loss: Loss, cluster: Cluster, policy: Policy) -> frozenset[str]:
    """Those of the guests that the loss leaves down for which the policy accepts it."""
    causes = ((["failover-stranded"], loss.stranded), (CANNOT_START, loss.refused))
    return frozenset(
        sid for findings, sids in causes for sid in sids if accepts(policy, findings, sid, cluster)
    )
