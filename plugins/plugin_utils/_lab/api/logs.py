"""Tasks and the journal."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from ....module_utils._model.cluster import Row
from ..cluster.records import Line, Task
from ..cluster.world import Refusal, World
from .parameters import COUNT, FLAG, INTEGER, TEXT, VMID, Param, invalid, one_of
from .routing import Call, Route

_T = TypeVar("_T")
_RECENT_PER_NODE = 25
_PID = 1204


def journal_text(world: World, line: Line) -> str:
    moment = datetime.fromtimestamp(line.time, world.zone)
    month = moment.ctime().split()[1]  # in English, whatever the locale
    return f"{month} {moment:%d %H:%M:%S} {line.node} {line.service}[{_PID}]: {line.text}"


def _page(call: Call, rows: Sequence[_T]) -> Sequence[_T]:
    start, limit = call.params.get("start") or 0, call.params.get("limit", 50)
    call.extras["total"] = len(rows)
    return rows[start : start + limit if limit else None]


def _newest_first(call: Call, node: str | None = None) -> Iterator[Task]:
    for task in reversed(call.world.records.tasks.values()):
        own = task.user == call.who.name
        if node in (None, task.node) and (own or call.who.may("Sys.Audit", f"/nodes/{task.node}")):
            yield task


def _cluster_tasks(call: Call) -> list[Row]:
    rows: list[Row] = []
    room = dict.fromkeys(call.world.hosts, _RECENT_PER_NODE)
    for task in _newest_first(call):
        if task.status is None or room[task.node] > 0:
            room[task.node] -= 1
            hidden = ("pstart",) if task.status is None else ("pid", "pstart")
            row = {key: value for key, value in task.as_row().items() if key not in hidden}
            # A node's newest task has not been through its list on disk yet.
            fresh = task.status is None and room[task.node] == _RECENT_PER_NODE - 1
            rows.append(row if fresh else {**row, "saved": str(int(task.status is not None))})
    return rows


def _node_tasks(call: Call) -> list[Row]:
    get = call.params.get
    running = {"archive": [False], "active": [True], "all": [False, True]}[get("source", "archive")]
    outcomes = (get("statusfilter") or ("error" if get("errors") else "ok,error")).split(",")
    tasks = [
        task
        for task in _newest_first(call, call.host.name)
        if (task.status is None) in running
        and ("ok" if task.status in (None, "OK") else "error") in outcomes
        and get("typefilter", task.type) == task.type
        and str(get("vmid", task.id)) == task.id
        and get("userfilter", "") in task.user
        and get("since", 0) <= task.starttime <= get("until", math.inf)
    ]
    active = {"status": "RUNNING", "saved": "0"}
    return [{**task.as_row(), **({} if task.status else active)} for task in _page(call, tasks)]


def _task(call: Call) -> Task:
    task = call.world.records.tasks.get(call.params["upid"])
    if task is None or task.node != call.host.name:
        raise invalid({"upid": "no such task"})
    if task.user != call.who.name and not call.who.may("Sys.Audit", f"/nodes/{task.node}"):
        raise Refusal(f"Permission check failed (/nodes/{task.node}, Sys.Audit)", 403)
    return task


def _task_status(call: Call) -> Row:
    task = _task(call)
    row = {key: value for key, value in task.as_row().items() if key != "endtime"}
    if task.status is None:
        return {**row, "status": "running"}
    return {**row, "status": "stopped", "exitstatus": task.status}


def _task_log(call: Call) -> Sequence[Row]:
    task = _task(call)
    ending = {None: [], "OK": ["TASK OK"]}.get(task.status, [f"TASK ERROR: {task.status}"])
    lines = [f"starting {task.type} {task.id}", *task.log, *ending]
    return _page(call, [{"n": number, "t": text} for number, text in enumerate(lines, 1)])


def _syslog(call: Call) -> list[Row]:
    world, service = call.world, call.params.get("service", "").removesuffix(".service")
    since, until = _moment(call, "since", -math.inf), _moment(call, "until", math.inf)
    lines = [
        line
        for line in world.records.journal
        if line.node == call.host.name and since <= line.time <= until
        if service in ("", line.service)
    ]
    page = _page(call, list(enumerate(lines or [None], 1)))
    return [
        {"n": n, "t": journal_text(world, one) if one else "-- No entries --"} for n, one in page
    ]


def _moment(call: Call, key: str, default: float) -> float:
    if key not in call.params:
        return default
    try:
        return datetime.fromisoformat(call.params[key]).replace(tzinfo=call.world.zone).timestamp()
    except ValueError:
        raise Refusal(f"Failed to parse timestamp: {call.params[key]}") from None


def _cluster_log(call: Call) -> list[Row]:
    tasks = [
        t for t in _newest_first(call) if t.user == call.who.name or call.who.may("Sys.Syslog")
    ]
    return [
        {
            "id": f"{task.pid}:{task.node}",
            "uid": task.pid,
            "pid": task.pid,
            "pri": 6,
            "time": task.starttime,
            "node": task.node,
            "user": task.user,
            "tag": "pvedaemon",
            "msg": f"starting task {task.upid}",
        }
        for task in tasks[: call.params.get("max", 50)]
    ]


_PAGE = {"start": COUNT, "limit": COUNT}
_DATE = Param(pattern=r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")
_JOURNAL = {**_PAGE, "service": TEXT, "since": _DATE, "until": _DATE}
_TASKS = {
    **_PAGE,
    **dict.fromkeys(("typefilter", "userfilter", "statusfilter"), TEXT),
    "since": INTEGER,
    "until": INTEGER,
    "errors": FLAG,
    "vmid": VMID,
    "source": one_of("archive", "active", "all"),
}
ROUTES = [
    Route("GET /cluster/tasks", _cluster_tasks),
    Route("GET /cluster/log", _cluster_log, params={"max": Param("integer", minimum=1)}),
    Route("GET /nodes/{node}/tasks", _node_tasks, params=_TASKS),
    Route("GET /nodes/{node}/tasks/{upid}/status", _task_status),
    Route("GET /nodes/{node}/tasks/{upid}/log", _task_log, params={**_PAGE, "download": FLAG}),
    Route("GET /nodes/{node}/syslog", _syslog, "Sys.Syslog", _JOURNAL),
]
