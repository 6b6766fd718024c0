"""Find the one guest that a person names, on the cluster as it is now."""

from __future__ import annotations

from ..._model.cluster import Cluster
from ..._policy.one_guest import one_guest
from ..module.session import Session
from .live import with_live_states


def find_guest(session: Session, cluster: Cluster, value: object, place: str = "guest") -> str:
    """The list has no name yet for a guest that was made a moment ago, so its node is asked."""
    unlisted = (
        sid for sid, one in cluster.guests.items() if one.status == "unknown" and not one.name
    )
    return one_guest(with_live_states(session, cluster, unlisted), value, place)
