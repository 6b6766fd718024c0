"""A maintenance window: HA disarmed, so that no node fences itself while the network is down."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..._analysis.safeguards.readiness import live_watchdogs, reasons_against_window
from ..._api.stack import can_disarm, request_disarm
from ..._model.claims import CONFLICTS, WINDOW, claim_of
from ..._model.cluster import Cluster, Manager
from ..._model.drained import drained_nodes
from ..._model.errors import EvenkeelError, RefusedError, refuse_for
from ..._model.notes import ARM, RECOVER, Window
from ..._model.phrases import listing
from ..._operations.commands.arming import (
    CANNOT_DISARM,
    disarming_state,
    refuse_other_mode,
)
from ..._operations.module.run_id import is_over, this_run
from ..._operations.module.run_settings import lock_timeout
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import (
    wait_until_it_holds,
)
from ..._operations.write.claims import Rivals, claiming, with_own_claim, without_own_claim
from ..._policy.values import read_node
from .window_close import give_up_window, take_back_disarm
from .window_guests import running_by_node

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
    """`opened`: arming is the caller's job. `claimed`: it must close. A lasting one outlives it."""
    session.require("read", "write_options", "write_ha")
    rivals = Rivals(CONFLICTS[WINDOW])
    rivals.wait(session, lock_timeout())
    cluster = read_cluster(session, "health")
    absent = [read_node(name, "absent_nodes", cluster) for name in absent]
    reasons = reasons_against_window(cluster)
    if not can_disarm(session.client):
        reasons.append(CANNOT_DISARM)
    refuse_for(reasons, "The window cannot open, and HA was not touched:")
    down = [name for name, node in cluster.nodes.items() if node.offline]
    session.warn(STORAGE_WARNING)
    powered_off = sorted(drained_nodes(cluster).intersection(down))
    if powered_off:
        session.warn(f"{listing(powered_off)} is drained and off, so it misses this window's work.")
    session.keep(powered_off=powered_off)
    if awaited := sorted(set(down) - {*absent, *powered_off}):
        session.warn(f"HA is armed again only once {listing(awaited)} is back, or named as absent.")
    fresh = Window(owner, "" if lasting else this_run(), cluster.time or 0, False, resource_mode)
    opening = _Opening(session, rivals, fresh)
    try:
        opening.run(timeout)
    except EvenkeelError as error:
        if opening.disarms and not session.check_mode:
            raise _undo(session, error, timeout, down) from error
        if opening.claimed and not opening.nested:
            give_up_window(session)
        raise
    if session.check_mode:
        session.say(f"Would disarm HA ({resource_mode}) and wait for every watchdog's release.")
    else:
        session.say(f"HA is disarmed ({resource_mode}): no fencing, and no failover.")
    if opening.owns and not session.check_mode:
        session.say(f"`{ARM}` arms it." if lasting else f"If this run is interrupted: `{RECOVER}`")
    elif not (opening.owns or opening.nested or lasting):
        session.warn(f"HA was disarmed already, and stays so afterwards. `{ARM}` arms it.")
    return {"opened": opening.owns, "claimed": opening.owns or not (opening.nested or lasting)}


class _Opening:
    """Every window claims and gives its own order, even inside somebody else's disarm."""

    def __init__(self, session: Session, rivals: Rivals, fresh: Window) -> None:
        self._session, self._rivals, self._fresh = session, rivals, fresh
        self._was_disarmed = self._was_asked = False
        self.claimed = False
        self.nested = False  # this run has a window open already
        self.owns = False  # the note that says who arms HA is this window's
        self.disarms = False  # without this window, HA would be armed

    def run(self, timeout: float) -> None:
        session = self._session
        with claiming(session, self._rivals, self._with_claim) as made:
            self.claimed = True
            self.disarms = not made.before.disarmed
            session.changed |= self.disarms
            if session.check_mode:
                return
            request_disarm(session.client, self._fresh.resource_mode)
        wait_until_it_holds(session, "HA to be disarmed", self._pending, timeout)
        with claiming(session, self._rivals, self._confirmed):
            pass

    def _with_claim(self, cluster: Cluster) -> Cluster:
        # Asked again after a conflict, this finds its own first write, which is no outer window.
        if not self._was_asked:
            own = claim_of(cluster.notes, this_run(), WINDOW)
            self.nested, self._was_asked = own is not None and not own.ended, True
        self._was_disarmed = bool(cluster.manager and cluster.manager.armed_state == "disarmed")
        window = _window_to_note(cluster, self._fresh)
        earlier = cluster.notes.get(Window)
        still_owns = self.owns and earlier is not None and earlier.run == self._fresh.run
        self.owns = window is not None or still_owns
        # One that was not inherited is of a window that somebody closed by hand.
        notes = cluster.notes.drop(Window) if earlier and is_over(earlier) else cluster.notes
        cluster = replace(cluster, notes=notes.put(window) if window else notes)
        return with_own_claim(cluster, WINDOW, self._fresh.owner, self._fresh.since)

    def _pending(self, cluster: Cluster) -> str | None:
        if cluster.quorate is False:
            return "the cluster has no quorum"
        manager = cluster.manager or Manager()
        refuse_other_mode(manager, self._fresh.resource_mode)
        if state := disarming_state(manager):
            # It read as disarmed, but an order to arm was waiting before ours.
            self.disarms |= self._was_disarmed
            return state
        live = live_watchdogs(cluster)
        return f"{listing(live)} would still fence itself" if live else None

    def _confirmed(self, cluster: Cluster) -> Cluster:
        if not cluster.disarmed or claim_of(cluster.notes, this_run(), WINDOW) is None:
            raise RefusedError("Somebody armed HA while the window was opening.")
        if self.disarms and not (self.owns or self.nested):
            self.owns = True
            cluster = replace(cluster, notes=cluster.notes.put(self._fresh))
        return cluster if self._fresh.run or self.nested else without_own_claim(cluster, WINDOW)


def _window_to_note(cluster: Cluster, fresh: Window) -> Window | None:
    """None where the disarm is somebody else's."""
    if not cluster.disarmed:
        return replace(fresh, running=running_by_node(cluster))
    earlier, mode = cluster.notes.get(Window), cluster.manager and cluster.manager.resource_mode
    if mode != fresh.resource_mode:
        raise RefusedError(
            f"HA is already disarmed with resource mode {mode}, and Proxmox cannot change that to"
            f" {fresh.resource_mode}. Ask for {mode}, or run `{ARM}` first."
        )
    if earlier and earlier.resource_mode == mode and is_over(earlier):
        return replace(earlier, owner=fresh.owner, run=fresh.run, ended=False)
    return None


def _undo(session: Session, cause: EvenkeelError, timeout: float, down: list[str]) -> EvenkeelError:
    """A disarm that is left queued would land later, with nobody watching."""
    try:
        take_back_disarm(session, timeout, down)
    except EvenkeelError as error:
        return EvenkeelError(f"The window did not open. {cause}\n{error}", **cause.details)
    return EvenkeelError(f"The window did not open, and HA is armed. {cause}", **cause.details)
