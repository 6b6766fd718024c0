"""Move one guest, and judge the move by where the guest is, never by how a task ended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..._analysis.placement.fit import Fit
from ..._analysis.placement.reason import NODE, ON_REQUEST, RULES
from ..._api import guests, nodes
from ..._api.tasks import read_migration_tasks
from ..._model.cluster import MOVING, RECOVERING, ROUND_SECONDS, Cluster, Guest, Service
from ..._model.errors import EvenkeelError, RefusedError
from ..._model.notes import ARM
from ..._model.phrases import listing
from ..._model.rules import effective_rules
from ..._policy.values import read_node
from ..files.own_moves import record_move
from ..module.session import Session
from ..read.cluster import read_cluster, read_details
from ..read.lists import cluster_time
from ..read.live import with_live_states
from ..read.waiting import wait_for, wait_for_cluster

_SETTLED = ("started", "stopped")
# HA takes up a request in its next round. One that it has not begun by now, it has dropped.
PATIENCE_SECONDS = 6 * ROUND_SECONDS


class MigrationError(EvenkeelError):
    """The move is over, and the guest is not on its target."""


def migrate_guest(session: Session, sid: str, node: str, timeout: float) -> bool:
    """Return whether it had to move. Done when it and its partners are there, unlocked."""
    move = _begin(session, sid, node, timeout)
    if move and not session.check_mode:
        wait_for(session, move.aim, move.look, timeout)
    return move is not None


def migrate_guests(
    session: Session,
    cluster: Cluster,
    moves: Mapping[str, str],
    timeout: float,
    at_once: int,
    *,
    returning: bool = False,
) -> dict[str, EvenkeelError]:
    """Return, by sid, why a move was refused or failed. Those under way are seen to their end.

    No move begins after a failure, unless the guests are `returning`: they run well where they are.
    """
    waiting, failures = list(moves.items()), dict[str, EvenkeelError]()
    under_way: list[_Move] = []

    def look() -> str | None:
        states = []
        for move in list(under_way):
            try:
                state = move.look()
            except MigrationError as error:
                state, failures[move.sid] = None, error
            if state is None:
                under_way.remove(move)
                return None
            states.append(state)
        return "; ".join(dict.fromkeys(states))

    while under_way or (waiting and (returning or not failures)):
        if waiting and len(under_way) < at_once and (returning or not failures):
            sid, node = waiting.pop(0)
            try:
                if move := _begin(session, sid, node, timeout):
                    session.say(f"Migrating {cluster.label(sid)} to {node}.")
                    under_way.append(move)
            except RefusedError as error:
                failures[sid] = error
        else:
            wait_for(session, listing((move.aim for move in under_way), 3), look, timeout)
    return failures


def _begin(session: Session, sid: str, node: str, timeout: float) -> _Move | None:
    cluster = read_cluster(session)
    node = read_node(node, "node", cluster)
    if _service(cluster, sid).state in MOVING and not session.check_mode:
        cluster = _wait_out_move(session, sid, timeout)
    if _guest(cluster, sid).node == node:
        return None
    group = travelling_with(cluster, sid)
    cluster = with_live_states(session, cluster, group)
    _refuse_if_blocked(read_details(session, cluster, group), sid, group, node)
    by_ha = _moved_by_ha(cluster, sid)
    session.require("write_ha" if by_ha else "migrate")
    session.changed = True
    source = cluster.guests[sid].node
    move = _Move(session, sid, [cluster.guests[one] for one in group], source, node)
    if session.check_mode:
        return move
    move.began = nodes.read_time(session.client, source)
    before = cluster_time(session)
    if not by_ha:
        move.task = guests.start_migration(session.client, cluster.guests[sid], node)
    elif blockers := guests.request_ha_move(session.client, sid, node):
        raise RefusedError(
            f"HA will not move {cluster.label(sid)} to {node}. It is blocked by"
            f" {listing(blockers)}; see Datacenter > HA > Affinity Rules."
        )
    move.queued = cluster_time(session)
    record_move(session, cluster, sid, node, (before, move.queued))
    return move


def travelling_with(cluster: Cluster, sid: str) -> list[str]:
    """The guest, then those that HA keeps together with it."""
    partners = effective_rules(cluster).partners(sid) if _moved_by_ha(cluster, sid) else ()
    return [sid, *sorted(p for p in partners if p in cluster.guests and cluster.under_ha(p))]


def failed_migrations(session: Session, node: str, since: int) -> dict[str, str]:
    """By guest, the error of a migration from there that ended after `since`, on its clock."""
    now = nodes.read_time(session.client, node)
    tasks = read_migration_tasks(session.client, node, since - ROUND_SECONDS, now)
    return {task.sid: task.error for task in tasks if task.error and (task.ended or 0) > since}


@dataclass
class _Move:
    session: Session
    sid: str
    group: list[Guest]  # as they were
    source: str
    target: str
    task: guests.Task | None = None  # HA gives none
    began: int = 0
    queued: int = 0
    seen_moving: bool = False

    @property
    def aim(self) -> str:
        return f"{self.group[0].label} to arrive on {self.target}"

    def look(self) -> str | None:
        # The task first: once it has ended, what is read afterwards is final.
        outcome = guests.read_outcome(self.session.client, self.task) if self.task else None
        cluster = read_cluster(self.session)
        if self.task and outcome is None:
            return f"the migration from {self.source} is running"
        for was in self.group:
            if not self.task and _service(cluster, was.sid).state in MOVING:
                self.seen_moving = True
                return f"HA is moving {was.sid} from {was.node}"
        for was in self.group:
            guest = _guest(cluster, was.sid)
            if guest.node != self.target:
                if self.task or self._ha_gave_up(cluster):
                    raise self._failure(guest, outcome)
                return f"{guest.sid} is on {guest.node}, and HA has not begun"
            if state := self._unsettled(cluster, guest, was.running):
                return state
        return None

    def _ha_gave_up(self, cluster: Cluster) -> bool:
        last_round = (cluster.manager and cluster.manager.timestamp) or 0
        return self.seen_moving or last_round > self.queued + PATIENCE_SECONDS

    def _unsettled(self, cluster: Cluster, guest: Guest, should_run: bool) -> str | None:
        state = _service(cluster, guest.sid).state
        if state == "error":
            raise EvenkeelError(
                f"{guest.label} reached {self.target} but did not start, and HA has put it in the"
                " error state. See its task log there."
            )
        runs, lock = guests.read_live_state(self.session.client, guest)
        if lock:
            return f"{guest.sid} is on {guest.node}, locked ({lock})"
        if should_run and not runs:
            return f"{guest.sid} is on {guest.node}, not yet running"
        return None if self.task or state in _SETTLED else f"HA has {guest.sid} in state {state}"

    def _failure(self, guest: Guest, error: str | None) -> MigrationError:
        if not error:
            error = failed_migrations(self.session, self.source, self.began).get(guest.sid)
        cause = (
            f"The migration failed: {error}. Its task log on {self.source} has the details."
            if error
            else "The request was dropped or undone; the journal of pve-ha-crm says why."
        )
        return MigrationError(f"{guest.label} is on {guest.node}, not on {self.target}. {cause}")


def _refuse_if_blocked(cluster: Cluster, sid: str, group: list[str], node: str) -> None:
    guest, reasons = cluster.guests[sid], []
    # How full a node may get is for the caller to say.
    codes = ON_REQUEST - {"memory"}
    if _moved_by_ha(cluster, sid):
        if cluster.manager and cluster.manager.disarmed:
            reasons.append(f"HA is disarmed and would lose the request (arm it with `{ARM}`)")
        elif (state := _service(cluster, sid).state) in RECOVERING | {"error", "freeze"}:
            reasons.append(f"HA has it in state {state}")
    else:
        codes -= RULES
    fit = Fit(cluster)
    for one in group:
        # A stopped guest only has to get there. Nodes and rules are the same for its partners.
        own = codes if cluster.guests[one].running else codes & (NODE | RULES)
        verdict = fit.judge([one], node, codes=own if one == sid else own - NODE - RULES)
        who = "" if one == sid else f"it is kept together with {cluster.label(one)}: "
        reasons += dict.fromkeys(who + reason.text for reason in verdict.reasons)
    if reasons:
        raise RefusedError(
            f"{guest.label} cannot move to {node}: {'; '.join(reasons)}.", blocked_by=reasons
        )


def _wait_out_move(session: Session, sid: str, timeout: float) -> Cluster:
    def pending(cluster: Cluster) -> str | None:
        service = _service(cluster, sid)
        return f"HA is moving it to {service.target}" if service.state in MOVING else None

    wait_for_cluster(session, f"an earlier move of {sid} to end", pending, timeout)
    return read_cluster(session)


def _moved_by_ha(cluster: Cluster, sid: str) -> bool:
    manager = cluster.manager
    ignoring = manager is not None and manager.disarmed and manager.resource_mode == "ignore"
    return cluster.under_ha(sid) and not ignoring


def _service(cluster: Cluster, sid: str) -> Service:
    services = cluster.services
    return services.get(sid, Service("unknown", ""))


def _guest(cluster: Cluster, sid: str) -> Guest:
    if sid not in cluster.guests:
        raise EvenkeelError(f"The guest {sid} does not exist any more.")
    return cluster.guests[sid]
