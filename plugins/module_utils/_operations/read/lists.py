"""The cluster-wide lists, which are all that a write or a wait needs.

Ansible packs every file that a module imports on each run, so these stay apart from the details.
"""

from __future__ import annotations

from dataclasses import replace

from ..._api.details import read_version
from ..._api.state import read_membership, read_state
from ..._model.cluster import Cluster
from ..module.session import Session
from .parallel import Gathering


def read_lists(session: Session, timed: bool = False) -> Cluster:
    session.require("read")
    membership = read_membership(session.client)
    session.clock.meet(membership)
    # First, so that the manager's timestamp never looks older than it is.
    clock = session.clock.read(session.client) if timed else None
    cluster = session.memory.reading(read_state(session.client, membership))
    if clock is None:
        return cluster
    return replace(cluster, time=clock.time, utc_offset=clock.utc_offset, timezone=clock.timezone)


def read_versions(session: Session, cluster: Cluster) -> Cluster:
    gathering = Gathering(session)
    versions = gathering.each("versions", cluster.reachable_nodes, read_version)
    nodes = {name: replace(n, version=versions.get(name)) for name, n in cluster.nodes.items()}
    return replace(cluster, nodes=nodes, unread={**cluster.unread, **gathering.unread})


def cluster_time(session: Session) -> int:
    session.require("read")
    return session.clock.read(session.client).time
