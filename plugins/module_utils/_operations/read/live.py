"""Ask guests' nodes how they are now. The cluster's guest list is seconds or minutes old."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._api.client import ApiError, Client
from ..._api.guests import read_live_guest
from ..._api.state import read_guest_nodes
from ..._model.cluster import Cluster, Guest
from ..module.session import Session
from .parallel import Gathering


def with_live_states(session: Session, cluster: Cluster, sids: Iterable[str]) -> Cluster:
    """A guest whose node does not answer is unknown, whatever the list says."""
    silent = {name for name, node in cluster.nodes.items() if node.offline}

    def read(client: Client, sid: str) -> Guest:
        guest = cluster.guests[sid]
        if guest.node not in silent:
            try:
                return _wherever_it_is(client, guest)
            except ApiError as error:
                # A node that has just failed to answer would fail, slowly, for each of its guests.
                if error.transient:
                    silent.add(guest.node)
        return replace(guest, status="unknown")

    wanted = sorted(sid for sid in set(sids) if sid in cluster.guests)
    if not wanted:
        return cluster
    live = Gathering(session).each("power states", wanted, read)
    return replace(cluster, guests={**cluster.guests, **live})


def _wherever_it_is(client: Client, guest: Guest) -> Guest:
    try:
        return read_live_guest(client, guest)
    except ApiError as error:
        if error.transient or (node := read_guest_nodes(client).get(guest.vmid)) is None:
            raise
        return read_live_guest(client, replace(guest, node=node))
