"""What one node's journal and task list say about who moved a guest, on that node's clock."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._model.cluster import Guest, Row
from .._model.trail import EventKind, ManagerEvent, UserRequest, UserTask
from .client import Client
from .journal import CHANGE, CHOSEN, HOW, ORDERED, ROUTE, SID, SOURCE, TARGET, read_lines
from .tasks import migration_task, paged

_WORDING: tuple[tuple[EventKind, str], ...] = (
    ("chosen", rf"{CHOSEN}(?: \((?P<detail>[^)]*)\))?"),
    ("requested", rf"got crm command: {HOW} {SID} {TARGET}"),
    (
        "taken-along",
        rf"crm command '{HOW} (?P<leader>\S+) \S+' - {HOW} service '{SID}' to node '{TARGET}'",
    ),
    ("dropped", rf"crm command '{HOW} {SID} \S+' error"),
    ("dropped", rf"ignore service '{SID}' {HOW} request"),
    ("unasked", rf"migrate service '{SID}' to node '{TARGET}' \(running\)"),
    ("returning", rf"moving service '{SID}' back to '{TARGET}'"),
    ("start-failed", rf"starting service {SID} on node '{SOURCE}' failed, relocating"),
    ("ordered", ORDERED),
    ("placed", rf"{CHANGE} '\w+' to 'request_start_balance'{ROUTE}"),
    (
        "ended",
        rf"{CHANGE} '(?:{HOW}|request_start_balance)' to '\w+'(?:\s+\(node = {TARGET}\))?",
    ),
    ("recovered", rf"recover service '{SID}' from fenced node '{SOURCE}' to node '{TARGET}'"),
    ("node", rf"node '(?P<subject>[\w.-]+)': state changed from '{SOURCE}' => '{TARGET}'"),
)
_PATTERNS = [(kind, re.compile(wording)) for kind, wording in _WORDING]
_DESTINATION = re.compile(r"starting migration of (?:VM|CT) \d+ to node '([\w.-]+)'")
_LOGGED_WITHIN_SECONDS = 10


@dataclass(frozen=True)
class TaskList:
    migrations: list[UserTask]  # of the guest
    requests: list[UserRequest]  # for any guest: its partners move along
    oldest: int | None  # the list is rotated, so what came before is lost


def read_events(client: Client, node: str, since: int, until: int) -> list[ManagerEvent]:
    return list(events_in(read_lines(client, node, since, until)))


def events_in(lines: Iterable[tuple[int, str]]) -> Iterator[ManagerEvent]:
    for time, line in lines:
        for kind, pattern in _PATTERNS:
            if match := pattern.search(line):
                yield ManagerEvent(time, kind, **match.groupdict(""))
                break


def read_task_list(client: Client, node: str, guest: Guest) -> TaskList:
    """All of it: Proxmox keeps too few tasks for a filter to save much."""
    rows = {row["upid"]: row for row in paged(client, "nodes", node, "tasks", source="all")}
    own = "vzmigrate" if guest.is_container else "qmigrate", str(guest.vmid)
    migrations = [
        UserTask(migration_task(guest.sid, node, row), _user(row), upid)
        for upid, row in rows.items()
        if (row["type"], str(row.get("id"))) == own
    ]
    requests = [
        UserRequest(int(row["starttime"]), int(row["id"]), _user(row))
        for row in rows.values()
        if row["type"] == "hamigrate" and migration_task("", node, row).error is None
    ]
    oldest = min((int(row["starttime"]) for row in rows.values()), default=None)
    return TaskList(migrations, requests, oldest)


def read_destination(client: Client, task: UserTask) -> str | None:
    rows = client.get("nodes", task.run.source, "tasks", task.upid, "log") or []
    return next((match[1] for row in rows if (match := _DESTINATION.search(str(row["t"])))), None)


def read_started_by_ha(client: Client, task: UserTask, stamp: int) -> bool | None:
    """The program that starts a task says so in its journal. None if that line is gone."""
    period = stamp - _LOGGED_WITHIN_SECONDS, stamp + _LOGGED_WITHIN_SECONDS
    for _time, line in read_lines(client, task.run.source, *period, service=""):
        if f"starting task {task.upid}" in line:
            return " pve-ha-lrm[" in line
    return None


def _user(row: Row) -> str:
    return "!".join(filter(None, [row["user"], row.get("tokenid")]))
