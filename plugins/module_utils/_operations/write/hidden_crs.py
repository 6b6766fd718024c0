"""A node hides a `crs` that holds a key or value of a later release.

Any write of the options through that node, even of a note, then deletes `crs`.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from ..._api import config
from ..._api.details import read_version
from ..._api.errors import RequestError
from ..._api.state import read_membership
from ..._model.cluster import BALANCER_RELEASE, Cluster, Version
from ..._model.errors import RefusedError
from ..._model.phrases import dotted, listing
from ..module.session import Session
from ..read.parallel import Gathering

# Before 9.2 the keys of `crs` changed within a minor release too.
_LAST_WITHOUT_BALANCER: Version = (9, 1, 7)

Versions = Mapping[str, Version | None]


class HiddenCrsError(RefusedError):
    def __init__(self, node: str, line: str, versions: Versions) -> None:
        newer = _newer_nodes(node, versions) or ["a node with a later release"]
        super().__init__(
            f"{node} runs Proxmox VE {dotted(versions[node] or ())}, which does not understand"
            f" `crs: {line}` in datacenter.cfg. Any change of the datacenter options through"
            f" {node} would delete that line. Add an upgraded node to api_host: {listing(newer)}."
        )
        self.node, self.line = node, line


class HostChangedError(RequestError):
    """What was read from the earlier host must be read again."""

    transient = True


def confirm_no_crs(session: Session, cluster: Cluster | None = None) -> None:
    """Call this before a write of options that show no `crs`. `cluster` has its versions read."""
    if session.memory.has_no_crs:
        return
    if cluster is None:
        node, versions = _read_versions(session)
    else:
        node = str(session.clock.answering)
        versions = {name: one.version for name, one in cluster.nodes.items()}
    if _may_hide(node, versions):
        if better := _change_host(session, versions):
            session.say(f"Using {better}, since {node} may not know all datacenter options.")
            raise HostChangedError(f"The options have to be read again, from {better}.")
        if line := _read_line(session, node):
            raise HiddenCrsError(node, line, versions)
    session.memory.has_no_crs = True


def _read_versions(session: Session) -> tuple[str, Versions]:
    membership = read_membership(session.client)
    read = Gathering(session).each("versions", membership.online, read_version)
    return membership.answering, {row["name"]: read.get(row["name"]) for row in membership.nodes}


def _may_hide(node: str, versions: Versions) -> bool:
    own = versions.get(node)
    if own is None:
        return False
    # A node that is down may be the one that was upgraded first.
    is_in_doubt = own < BALANCER_RELEASE and None in versions.values()
    return is_in_doubt or bool(_newer_nodes(node, versions))


def _newer_nodes(node: str, versions: Versions) -> list[str]:
    def generation(version: Version) -> tuple[Version, bool]:
        return version[:2], version > _LAST_WITHOUT_BALANCER

    own = generation(versions[node] or ())
    return sorted(name for name, one in versions.items() if one and generation(one) > own)


def _change_host(session: Session, versions: Versions) -> str | None:
    client = session.client
    for _other in client.settings.endpoints[1:]:
        client.prefer_next_host()
        with suppress(RequestError), client.single_attempts():
            node = read_membership(client).answering
            if config.read_crs(client).stored or not _may_hide(node, versions):
                return node
    return None


def _read_line(session: Session, node: str) -> str:
    """Without an answer the run goes on: most such clusters have no `crs`, and must be upgraded."""
    with suppress(RequestError), session.client.single_attempts():
        if (line := config.read_crs_line(session.client, node)) is not None:
            return line
    if not session.memory.recall("told_of_hidden_crs"):
        session.memory.keep("told_of_hidden_crs", True)
        session.warn(
            f"{node} may run an older release than other nodes, and its system report could not be"
            " read. If datacenter.cfg has a `crs` line that it does not understand, this run"
            " deletes that line. Add an upgraded node to api_host."
        )
    return ""
