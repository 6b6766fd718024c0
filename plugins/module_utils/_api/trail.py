"""What one node's journal and task list say about who moved a guest, on that node's clock."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._model.cluster import Guest, Row
from .._model.trail import EventKind, ManagerEvent, UserRequest, UserTask
from .client import Client
from .journal import read_lines
from .tasks import migration_task, paged

_SID = r"(?P<subject>(?:vm|ct):\d+)"
_SOURCE, _TARGET = r"(?P<source>[\w.-]+)", r"(?P<target>[\w.-]+)"
_HOW = "(?:migrate|relocate)"
_CHANGE = rf"service '{_SID}': state changed from"
_ROUTE = rf"\s+\(node = {_SOURCE}, target = {_TARGET}\)"
_WORDING: tuple[tuple[EventKind, str], ...] = (
    ("chosen", rf"auto rebalance - {_HOW} {_SID} to {_TARGET}(?: \((?P<detail>[^)]*)\))?"),
    ("requested", rf"got crm command: {_HOW} {_SID} {_TARGET}"),
    (
        "taken-along",
        rf"crm command '{_HOW} (?P<leader>\S+) \S+' - {_HOW} service '{_SID}' to node '{_TARGET}'",
    ),
    ("dropped", rf"crm command '{_HOW} {_SID} \S+' error"),
    ("dropped", rf"ignore service '{_SID}' {_HOW} request"),
    ("unasked", rf"migrate service '{_SID}' to node '{_TARGET}' \(running\)"),
    ("returning", rf"moving service '{_SID}' back to '{_TARGET}'"),
    ("start-failed", rf"starting service {_SID} on node '{_SOURCE}' failed, relocating"),
    ("ordered", rf"{_CHANGE} '\w+' to '{_HOW}'{_ROUTE}"),
    ("placed", rf"{_CHANGE} '\w+' to 'request_start_balance'{_ROUTE}"),
    (
        "ended",
        rf"{_CHANGE} '(?:{_HOW}|request_start_balance)' to '\w+'(?:\s+\(node = {_TARGET}\))?",
    ),
    ("recovered", rf"recover service '{_SID}' from fenced node '{_SOURCE}' to node '{_TARGET}'"),
    ("node", rf"node '(?P<subject>[\w.-]+)': state changed from '{_SOURCE}' => '{_TARGET}'"),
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
