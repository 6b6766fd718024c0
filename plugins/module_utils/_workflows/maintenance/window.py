"""A maintenance window: HA disarmed, so that no node fences itself while the network is down."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._analysis.safeguards.readiness import absences, live_watchdogs, window_obstacles
from ..._api.stack import can_disarm
from ..._model.cluster import Cluster, Guest
from ..._model.errors import EvenkeelError, RefusedError, refuse_for
from ..._model.notes import ARM, RECOVER, Window
from ..._model.phrases import duration, listing
from ..._operations.commands.arming import arm, disarm
from ..._operations.module.run_id import describe, is_over, this_run
from ..._operations.module.session import Session
from ..._operations.read.cluster import cluster_time, read_cluster
from ..._operations.read.waiting import WaitTimeout, wait_for, wait_for_api, wait_until_steady
from ..._operations.write.notes import forget, note, packed, unpacked
from ..._policy.values import read_node

OWNER = "maintenance_window"
STORAGE_WARNING = (
    "Disarming stops fencing and nothing else. Ceph and other shared storage still freeze when"
    " their network is cut, and the guests on them freeze too."
)


def open_window(
    session: Session,
    resource_mode: str,
    timeout: float,
    owner: str = OWNER,
    lasting: bool = False,
    absent: Collection[str] = (),
) -> dict[str, Any]:
    """`opened` says whether the window is the caller's to close. A lasting one outlives the run."""
    session.require("read", "write_options", "write_ha")
    cluster = read_cluster(session, "health")
    absent = [read_node(name, "absent_nodes", cluster) for name in absent]
    obstacles = window_obstacles(cluster)
    if not can_disarm(session.client):
        obstacles.append("This cluster cannot disarm HA. That needs Proxmox VE 9.2.")
    refuse_for(obstacles, "The window cannot open, and HA was not touched:")
    fresh = Window(owner, "" if lasting else this_run(), cluster.time or 0)
    window = _claim(cluster, replace(fresh, resource_mode=resource_mode))
    down = [name for name, node in cluster.nodes.items() if node.offline]
    session.warn(STORAGE_WARNING)
    if awaited := sorted(set(down) - set(absent)):
        session.warn(f"HA is armed again only once {listing(awaited)} is back, or named as absent.")
    if window is None and not lasting:
        session.warn(f"HA was disarmed already, and stays so afterwards. `{ARM}` arms it.")
    if window:
        note(session, window)
    if session.check_mode:
        session.say(f"Would disarm HA ({resource_mode}) and wait for every watchdog's release.")
        return {"opened": window is not None}
    try:
        disarm(session, resource_mode, timeout)
        wait_for(session, "every watchdog to be released", lambda: _watchdogs(session), timeout)
    except EvenkeelError as error:
        if window is None or _disarmed(cluster):
            raise
        raise _undo(session, error, timeout, down) from error
    session.say(f"HA is disarmed ({resource_mode}): no fencing, and no failover.")
    if window:
        session.say(f"`{ARM}` arms it." if lasting else f"If this run is cut short: `{RECOVER}`")
    return {"opened": window is not None}


def close_window(
    session: Session, timeout: float, absent: Collection[str] = (), whoever_opened: bool = False
) -> dict[str, Any]:
    """Arm HA once the cluster holds. `absent` names the nodes that will not be back."""
    try:
        cluster = wait_for_api(session, timeout)
    except EvenkeelError as error:
        raise _still_disarmed(session, error, None) from error
    absent = [read_node(name, "absent_nodes", cluster) for name in absent]
    window = cluster.notes.get(Window)
    ours = window is not None and window.run == this_run()
    result: dict[str, Any] = {"closed": False, "unprotected_seconds": None}
    if not (ours or whoever_opened) or not (window or _disarmed(cluster)):
        session.say("The window is not this run's." if _disarmed(cluster) else "HA is armed.")
        return result
    if not (whoever_opened or _disarmed(cluster)):
        session.warn("Somebody armed HA while the window was open.")
    if session.check_mode:
        session.changed = True
        session.say("Would arm HA once quorum and every node have held for three HA rounds.")
        return {**result, "closed": True}
    try:
        wait_until_steady(session, timeout, absent)
        # Even if it reads as armed: our disarm may still be in the manager's queue.
        arm(session, timeout, even_if_armed=True)
    except EvenkeelError as error:
        raise _still_disarmed(session, error, window) from error
    seconds = max(0, cluster_time(session) - window.since) if window else None
    session.keep(closed=True, unprotected_seconds=seconds)
    session.say(
        "HA is armed. It is not known when it was disarmed."
        if seconds is None
        else f"HA is armed. The cluster was unprotected for {duration(seconds)}."
    )
    forget(session, Window)
    guests = _check_guests(session, window, timeout)
    return {"closed": True, "unprotected_seconds": seconds, **guests}


def _claim(cluster: Cluster, fresh: Window) -> Window | None:
    """The note to write, or None where the window is somebody else's."""
    earlier = cluster.notes.get(Window)
    if earlier and earlier.run not in ("", this_run()) and not is_over(earlier):
        raise RefusedError(
            f"A window is held by {describe(earlier.owner, earlier.run)}. It could arm HA in the"
            " middle of this work, so wait for it to end."
        )
    if not _disarmed(cluster):
        return replace(fresh, running=_running(cluster))
    mode = cluster.manager and cluster.manager.resource_mode
    if mode != fresh.resource_mode:
        raise RefusedError(
            f"HA is already disarmed with resource mode {mode}, and Proxmox cannot change that to"
            f" {fresh.resource_mode}. Ask for {mode}, or run `{ARM}` first."
        )
    if earlier and earlier.resource_mode == mode and is_over(earlier):
        return replace(earlier, owner=fresh.owner, run=fresh.run, ended=False)
    return None


def _running(cluster: Cluster) -> dict[str, str]:
    by_node: dict[str, list[str]] = {}
    for sid, guest in cluster.guests.items():
        if guest.running and cluster.under_ha(sid):
            by_node.setdefault(guest.node, []).append(sid)
    return {node: packed(cluster, sids) for node, sids in sorted(by_node.items())}


def _disarmed(cluster: Cluster) -> bool:
    return cluster.manager is not None and cluster.manager.disarmed


def _watchdogs(session: Session) -> str | None:
    cluster = read_cluster(session)
    if cluster.quorate is False:
        return "the cluster has no quorum"
    live = live_watchdogs(cluster)
    return f"{listing(live)} would still fence itself" if live else None


def _undo(session: Session, cause: EvenkeelError, timeout: float, down: list[str]) -> EvenkeelError:
    """A disarm that is left queued would land later, with nobody watching."""
    if isinstance(cause, WaitTimeout):  # without its advice, which is about to be followed
        cause = WaitTimeout(cause.what, cause.state, cause.timeout)
    try:
        close_window(session, timeout, down, whoever_opened=True)
    except EvenkeelError as error:
        return EvenkeelError(f"The window did not open. {cause}\n{error}", **cause.details)
    return EvenkeelError(f"The window did not open, and HA is armed. {cause}", **cause.details)


def _still_disarmed(session: Session, cause: EvenkeelError, window: Window | None) -> EvenkeelError:
    if window and window.run == this_run():
        # Without quorum this cannot be noted; `recover` then goes by the run's process.
        with suppress(EvenkeelError):
            if read_cluster(session).quorate:
                note(session, replace(window, ended=True))
    return EvenkeelError(
        f"HA IS STILL DISARMED: no guest is recovered if its node fails. {cause}\nOnce every node"
        f" is back, run `{ARM}`. For a node that will not be back, add"
        " `-e maintenance_window_absent_nodes=NODE`.",
        **cause.details,
    )


def _check_guests(session: Session, window: Window | None, timeout: float) -> dict[str, Any]:
    def look() -> str | None:
        pending = _pending(read_cluster(session), window)
        return listing(f"{sid} is {state}" for sid, state in pending.items()) or None

    try:
        wait_for(session, "each HA resource to be back as it was", look, timeout)
    except WaitTimeout as error:
        raise EvenkeelError(f"HA is armed, but not all is well. {error}", **error.details) from None
    cluster = read_cluster(session)
    frozen = [guest for guest in _on_absent_nodes(cluster) if guest.status != "stopped"]
    if frozen:
        session.warn(_how_to_free(cluster, frozen))
    differences, broken = [], []
    for sid, node in _were_running(cluster, window).items():
        guest = cluster.guests[sid]
        if _state(cluster, sid) == "error":
            broken.append(guest.label)
        elif guest not in frozen and not guest.running:
            differences.append(f"{guest.label} ran before the window and is now {guest.status}")
        elif guest.node != node:
            differences.append(f"{guest.label} ran on {node} and is now on {guest.node}")
    for difference in differences:
        session.warn(f"{difference}.")
    outcome = {"differences": differences, "frozen": [guest.sid for guest in frozen]}
    if broken:
        raise EvenkeelError(
            f"HA is armed, but {listing(broken)} ran before the window and is now in the error"
            " state. Find the cause in its task log, then disable it in HA and start it again.",
            **outcome,
        )
    if window and not (differences or frozen):
        session.say("Every HA resource is back as it was.")
    return outcome


def _were_running(cluster: Cluster, window: Window | None) -> dict[str, str]:
    running = window.running if window else {}
    return {sid: node for node, ids in running.items() for sid in unpacked(cluster, ids)}


def _pending(cluster: Cluster, window: Window | None) -> dict[str, str]:
    if missing := absences(cluster, cluster.nodes):
        return {"every resource": f"out of sight: {missing[0]}"}
    out_of_reach = {guest.sid for guest in _on_absent_nodes(cluster)}
    were_running = _were_running(cluster, window)
    pending = {}
    for sid, resource in sorted(cluster.resources.items()):
        state = _state(cluster, sid)
        if sid in out_of_reach or sid not in cluster.guests or state == "error":
            continue
        if state == "freeze":
            pending[sid] = "frozen"
        elif sid in were_running and resource.requested == "started":
            pending.update({} if cluster.guests[sid].running else {sid: "not running"})
    return pending


def _state(cluster: Cluster, sid: str) -> str | None:
    service = cluster.services.get(sid)
    return service.state if service else None


def _on_absent_nodes(cluster: Cluster) -> list[Guest]:
    """The frozen ones: HA recovers the others by itself."""
    return [
        guest
        for sid, guest in sorted(cluster.guests.items())
        if cluster.nodes[guest.node].offline and _state(cluster, sid) == "freeze"
    ]


def _how_to_free(cluster: Cluster, frozen: list[Guest]) -> str:
    lines = [
        f"HA does not recover {listing(guest.label for guest in frozen)}: a guest that was frozen"
        " on a node that is still down stays frozen. Make sure that the node is powered off and"
        " stays off. Then run on another node, with its name for TARGET:"
    ]
    for guest in frozen:
        folder = "lxc" if guest.is_container else "qemu-server"
        lines.append(
            f"ha-manager set {guest.sid} --state ignored && sleep 20 &&"
            f" mv /etc/pve/nodes/{guest.node}/{folder}/{guest.vmid}.conf"
            f" /etc/pve/nodes/TARGET/{folder}/ &&"
            f" ha-manager set {guest.sid} --state {cluster.resources[guest.sid].requested}"
        )
    return "\n".join(lines)
