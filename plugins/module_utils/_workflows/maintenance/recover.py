"""Finish or undo what a run of ours left when it was cancelled or crashed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from ..._api import ceph
from ..._model.claims import (
    CONFLICTS,
    NODE_WORK,
    RENEWED,
    WINDOW,
    claims_in,
    listed_claims,
    with_run_ended,
)
from ..._model.cluster import Cluster
from ..._model.drained import DRAIN, noted_drains, undrain_command, with_work_kept
from ..._model.errors import EvenkeelError
from ..._model.notes import ARM, RECOVERY, Claim, NodeWork, Pause, Stop, Window, maintenance_command
from ..._operations.module.run_id import describe, is_alive, is_named, is_over, this_run
from ..._operations.module.session import Session
from ..._operations.read.cluster import read_cluster
from ..._operations.read.waiting import wait_until_steady
from ..._operations.write.claims import RENEW_SECONDS, ClaimedError, Rivals, claiming
from ..._operations.write.lock import LAPSE_SECONDS
from ..._operations.write.notes import forget, update_notes
from ..._operations.write.pause import without_pause
from .node_checks import uses_ceph
from .node_return import bring_back, in_maintenance, release, wait_out_reboot
from .window_close import close_window


def recover(session: Session, timeout: float, dead_run: str = "") -> dict[str, Any]:
    """Do what the API can. `node` names one that this run must now bring back to service."""
    session.require("read", "write_options")
    return _Recovery(session, timeout, dead_run).run()


class _Recovery:
    def __init__(self, session: Session, timeout: float, dead_run: str) -> None:
        self._session = session
        self._timeout = timeout
        self._dead_run = dead_run  # on the user's word
        self._found: list[str] = []
        self._left: list[str] = []

    def run(self) -> dict[str, Any]:
        session = self._session
        cluster = read_cluster(session)
        if cluster.quorate is False:
            # Without quorum the notes may be old.
            wait_until_steady(session, self._timeout, excused=cluster.nodes)
            cluster = read_cluster(session)
        session.keep(recovered=self._found, left_alone=self._left)
        cluster = self._end_dead_runs(cluster)
        self._list_foreign(cluster)
        self._pause(cluster)
        self._window(cluster)
        node = self._node(cluster)
        for line in self._left:
            session.warn(f"Left alone: {line}")
        if not self._found:
            session.say("No run of ours has left anything to recover.")
        if not node:
            return {"node": "", "commands": []}
        commands = release(session)
        if not in_maintenance(read_cluster(session), node):
            return {**bring_back(session, [], self._timeout), "node": "", "commands": []}
        session.say(f"The rest needs a shell on {node}, for `{' '.join(commands)}`.")
        return {"node": node, "commands": commands}

    def _end_dead_runs(self, cluster: Cluster) -> Cluster:
        """Those on the user's word, and those whose claim is no longer renewed."""
        session, pause = self._session, cluster.notes.get(Pause)
        runs = {one.run for one in [*claims_in(cluster.notes), *([pause] if pause else [])]}
        vouched = {r for r in runs if r and is_named(r, self._dead_run) and not is_alive(r)}
        renewed = Rivals(RENEWED, {run for run in runs if run in vouched or is_alive(run)})
        if renewed.among(cluster.notes):
            with suppress(ClaimedError):
                renewed.wait(session, LAPSE_SECONDS + RENEW_SECONDS)

        def change(now: Cluster) -> Cluster:
            notes = reduce(with_run_ended, vouched, renewed.without_lapsed(now.notes))
            return replace(now, notes=notes)

        return update_notes(session, change).after

    def _take_over(self, entry: Window | NodeWork, rivals: Rivals, owner: str) -> bool:
        """False if another run has dealt with it since it was read."""
        taken = replace(entry, owner=owner, run=this_run(), ended=False)

        def change(now: Cluster) -> Cluster:
            is_same = now.notes.get(type(entry)) == entry
            return replace(now, notes=now.notes.put(taken)) if is_same else now

        with claiming(self._session, rivals, change) as made:
            return made.after.notes.get(type(entry)) == taken

    def _is_ours_to_end(self, claim: Claim, what: str) -> bool:
        if not is_over(claim):
            self._left.append(f"{what}, by {describe(claim.owner, claim.run)}.")
            return False
        self._found.append(f"{what}, by {claim.owner}")
        self._session.changed = True
        self._session.say(
            f"{'Would recover' if self._session.check_mode else 'Recovering'}: {self._found[-1]}."
        )
        return True

    def _pause(self, cluster: Cluster) -> None:
        pause, work = cluster.notes.get(Pause), cluster.notes.get(NodeWork)
        if pause is None:
            return
        if not pause.run:
            self._left.append(
                f"The balancer is paused by {pause.owner}, on purpose."
                f" `ansible-playbook evenkeel.pve.{pause.owner}` ends that when it is time."
            )
        elif self._is_ours_to_end(pause, "The balancer was paused"):
            update_notes(self._session, lambda now: without_pause(now, pause.owner, pause.run))
            if cluster.notes.get(Stop):
                self._session.warn("The balancer stays off: the emergency stop is in force.")
            elif work and work.run != pause.run and not is_over(work):
                self._session.say(f"The pause passes to {work.owner}, which still needs it.")

    def _window(self, cluster: Cluster) -> None:
        session, window, rivals = self._session, _own_window(cluster), Rivals([WINDOW])
        if not (window and window.run):
            return
        # A window that has opened inside it arms HA when it closes.
        last_out = next(iter(rivals.among(cluster.notes)), window)
        if not self._is_ours_to_end(last_out, "HA was disarmed"):
            return
        if self._take_over(window, rivals, window.owner):
            session.keep(**close_window(session, self._timeout, whoever_opened=session.check_mode))

    def _node(self, cluster: Cluster) -> str:
        session, work = self._session, cluster.notes.get(NodeWork)
        if work is None:
            return ""
        what = f"{work.node} was taken out of service" if work.node else "Rolling work was begun"
        if not self._is_ours_to_end(work, what) or session.check_mode:
            return ""
        rivals = Rivals(CONFLICTS[NODE_WORK])
        if work.owner == DRAIN and work.node in noted_drains(cluster.notes):
            update_notes(session, lambda now: _with_node_still_drained(now, work))
            return ""
        if work.node not in cluster.nodes:
            if self._take_over(work, Rivals([NODE_WORK]), RECOVERY) and work.noout:
                ceph.write_noout(session.client, False)
            forget(session, NodeWork)
            return ""
        try:
            wait_out_reboot(session, work, self._timeout)
            wait_until_steady(session, self._timeout)
        except EvenkeelError as error:
            raise EvenkeelError(
                f"{work.node} cannot be put back in service yet. {error}\nRun this again when every"
                " node is up.",
                **error.details,
            ) from error
        return work.node if self._take_over(work, rivals, RECOVERY) else ""

    def _list_foreign(self, cluster: Cluster) -> None:
        window, work = _own_window(cluster), cluster.notes.get(NodeWork) or NodeWork()
        if cluster.disarmed and not (window and window.run):
            who = (
                f"`{window.owner}`, and somebody may still be working"
                if window
                else "somebody else"
            )
            self._left.append(f"HA was disarmed by {who}. To arm it: `{ARM}`")
        for claim in listed_claims(cluster.notes):
            if not (window and window.run == claim.run):
                self._left.append(f"Work is under way, by {describe(claim.owner, claim.run)}.")
        drained = noted_drains(cluster.notes)
        for name in drained:
            self._left.append(
                f"{name} was drained, on purpose. To end it: `{undrain_command(name)}`"
            )
        ours = {*drained, *([work.node] if work.maintenance else [])}
        for name, node in sorted(cluster.nodes.items()):
            if node.status == "maintenance" and name not in ours:
                command = maintenance_command("disable", name)
                self._left.append(
                    f"Somebody else put {name} in maintenance. To end it: `{command}`"
                )
        session, our_noout = self._session, work.noout or any(d.noout for d in drained.values())
        try:
            if not our_noout and uses_ceph(session, cluster) and ceph.read_noout(session.client):
                self._left.append("Somebody else set Ceph's noout. To undo: `ceph osd unset noout`")
        except EvenkeelError as error:
            self._left.append(f"Ceph's noout could not be read. {error}")


def _with_node_still_drained(cluster: Cluster, work: NodeWork) -> Cluster:
    """The run was emptying a drained node once more, so undoing it does not bring that back."""
    if cluster.notes.get(NodeWork) != work:
        return cluster
    return replace(cluster, notes=with_work_kept(cluster.notes, work).drop(NodeWork))


def _own_window(cluster: Cluster) -> Window | None:
    """A note in the other mode is about an earlier window, which somebody closed by hand."""
    window, manager = cluster.notes.get(Window), cluster.manager
    if window and manager and manager.disarmed and manager.resource_mode != window.resource_mode:
        return None
    return window
