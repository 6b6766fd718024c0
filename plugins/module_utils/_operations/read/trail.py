"""Gather the traces of one guest's moves from every node, and say what could not be seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._analysis.history.past_moves import tasks_without_order
from ..._api import trail as api
from ..._api.client import Client
from ..._model.clock import time_text
from ..._model.cluster import Cluster, Guest
from ..._model.phrases import listing
from ..._model.trail import ROOT, ManagerEvent, Trail, UserTask
from ..files.own_moves import load_moves
from ..module.session import Session
from .lists import cluster_time
from .parallel import Gathering

_JOURNAL = "HA's journal"
_LEAD_SECONDS = 900  # a move within the period may have been ordered before it


def read_trail(
    session: Session, cluster: Cluster, guest: Guest, since: int
) -> tuple[Trail, list[str]]:
    """Any node may have been the HA master, or have held the guest."""
    gathering, first, now = Gathering(session), since - _LEAD_SECONDS, cluster_time(session)
    skews = {
        name: round(node.clock_skew or 0)
        for name, node in sorted(cluster.nodes.items())
        if not node.offline
    }
    with_journal = gathering.allowed(_JOURNAL, "journal")

    def journal(client: Client, node: str) -> list[ManagerEvent]:
        return api.read_events(client, node, first + skews[node], now + skews[node] + _LEAD_SECONDS)

    journals = gathering.each(_JOURNAL, skews, journal) if with_journal else {}
    lists = gathering.each(
        "the task list", skews, lambda client, node: api.read_task_list(client, node, guest)
    )
    events = (replace(e, time=e.time - skews[n]) for n, found in journals.items() for e in found)
    tasks = (_shifted(t, skews[n]) for n, found in lists.items() for t in found.migrations)
    trail = Trail(
        sorted(events, key=lambda event: event.time),
        [task for task in tasks if task.run.started >= first],
        [replace(r, time=r.time - skews[n]) for n, found in lists.items() for r in found.requests],
        load_moves(session, cluster),
    )
    unordered = {task.upid: task for task in tasks_without_order(trail, guest.sid)}

    def look_closer(client: Client, upid: str) -> UserTask:
        task = unordered[upid]
        if task.user != ROOT:
            task = replace(task, by_ha=False)
        elif with_journal:
            stamp = task.run.started + skews[task.run.source]
            task = replace(task, by_ha=api.read_started_by_ha(client, task, stamp))
        return replace(task, target=api.read_destination(client, task))

    closer = gathering.each("the log of a task", unordered, look_closer)
    trail = replace(trail, tasks=[closer.get(task.upid, task) for task in trail.tasks])
    gaps = [f"Could not read {what}: {why.rstrip('.')}." for what, why in gathering.unread.items()]
    return trail, gaps + _out_of_sight(cluster, lists, since)


def _shifted(task: UserTask, skew: int) -> UserTask:
    run = task.run
    return replace(
        task, run=replace(run, started=run.started - skew, ended=run.ended and run.ended - skew)
    )


def _out_of_sight(cluster: Cluster, lists: Mapping[str, api.TaskList], since: int) -> list[str]:
    gaps = []
    if offline := sorted(name for name, node in cluster.nodes.items() if node.offline):
        gaps.append(f"Could not read the tasks and the journal of {listing(offline)}: offline.")
    begins = {node: one.oldest for node, one in lists.items() if one.oldest and one.oldest > since}
    if begins:
        gaps.append(
            f"The tasks of {listing(begins)} are complete only from"
            f" {time_text(cluster, max(begins.values()))}. Proxmox drops older ones."
        )
    return gaps
