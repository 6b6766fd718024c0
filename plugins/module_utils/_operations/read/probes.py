"""Application probes: an HTTP URL or a TCP port for each guest, asked from the controller."""

from __future__ import annotations

import re
import socket
import threading
from base64 import b64encode
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from queue import Empty, SimpleQueue
from urllib.parse import quote, unquote, urlsplit

from ..._model.activity import ProbeResult
from ..._model.cluster import MOVING, Cluster, Guest
from ..._model.drained import drained_nodes
from ..._policy.addresses import without_secrets
from ..._policy.document import Policy, Probe
from ..._policy.selectors import select

AT_ONCE = 32
_PLACEHOLDER = re.compile(r"\{(name|vmid|node)\}")


def run_probes(
    cluster: Cluster, policy: Policy | None, sids: Collection[str] | None = None
) -> list[ProbeResult]:
    """Probe each selected guest once. One that is stopped on purpose is skipped."""
    # The state of a guest on a drained node is unknown once that is powered off.
    drained = drained_nodes(cluster)
    jobs = [
        (probe, cluster.guests[sid])
        for probe in (policy.probes if policy else ())
        for sid in select(cluster, probe.selection)
        if _should_answer(cluster, cluster.guests[sid]) and (sids is None or sid in sids)
        if cluster.guests[sid].node not in drained or cluster.guests[sid].running
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(lambda job: _run(job[0], job[1], cluster.time), jobs))


def tolerating_deletions(policy: Policy) -> Policy:
    """Once its selectors have matched, a guest that is deleted or renamed is no mistake in it."""
    probes = (
        replace(one, selection=replace(one.selection, optional=True)) for one in policy.probes
    )
    return replace(policy, probes=tuple(probes))


def _should_answer(cluster: Cluster, guest: Guest) -> bool:
    """A container in mid-move reads as stopped, and that is the outage that probes are for."""
    service = cluster.services.get(guest.sid)
    resource = cluster.resources.get(guest.sid)
    if service and resource and service.state in MOVING:
        return resource.requested == "started"
    return not guest.stopped


def _run(probe: Probe, guest: Guest, now: int | None) -> ProbeResult:
    attempt: Callable[[], str | None]
    if probe.url is not None:
        url = _filled(probe.url, guest, partial(quote, safe=""))
        target = without_secrets(url)
        attempt = partial(_fetch, url, probe.timeout)
    else:
        host = _filled(probe.host or "", guest, str)
        target = f"{host}:{probe.port}"
        attempt = partial(_connect, host.strip("[]"), probe.port or 0, probe.timeout)
    if guest.name is None and "{name}" in (probe.url or probe.host or ""):
        failure: str | None = "the guest has no name to put in {name}"
    else:
        failure = _within(probe.timeout, attempt)
    return ProbeResult(guest.sid, target, failure is None, failure or "", now)


def _filled(template: str, guest: Guest, escape: Callable[[str], str]) -> str:
    values = {"name": guest.name or "", "vmid": str(guest.vmid), "node": guest.node}
    return _PLACEHOLDER.sub(lambda match: escape(values[match[1]]), template)


def _within(seconds: float, attempt: Callable[[], str | None]) -> str | None:
    """A socket's timeout covers neither the name lookup nor a reply that trickles in."""
    outcome: SimpleQueue[str | None] = SimpleQueue()

    def work() -> None:
        try:
            outcome.put(attempt())
        except OSError as error:
            if not isinstance(error, TimeoutError):
                outcome.put(error.strerror or str(error) or repr(error))
        except (HTTPException, ValueError) as error:
            # Their text may quote the request.
            outcome.put(f"a bad address, or an answer that is not HTTP: {type(error).__name__}")

    threading.Thread(target=work, daemon=True).start()
    with suppress(Empty):
        return outcome.get(timeout=seconds)
    return f"no answer within {seconds:g} s"


def _connect(host: str, port: int, timeout: float) -> None:
    socket.create_connection((host, port), timeout).close()


def _fetch(url: str, timeout: float) -> str | None:
    """Straight to the guest: a proxy or a redirect would answer in its stead."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    headers = {"User-Agent": "evenkeel.pve"}
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    port = parts.port or kind.default_port
    with closing(kind(parts.hostname or "", port, timeout=timeout)) as connection:
        connection.request("GET", quote(path, safe="/%?&=:@!$'()*+,;"), headers=headers)
        status = connection.getresponse().status
    return None if status < 400 else f"HTTP {status}"
