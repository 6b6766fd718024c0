"""What the cluster remembers: tasks, the journal, reboots and commands."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

ROOT = "root@pam"
API_DAEMON, HA_AGENT = "pvedaemon", "pve-ha-lrm"


@dataclass
class Task:
    node: str
    type: str
    id: str
    user: str
    pid: int
    starttime: int
    daemon: str  # whose journal tells of it
    endtime: int | None = None
    status: str | None = None
    log: list[str] = field(default_factory=list)

    @property
    def upid(self) -> str:
        stamps = f"{self.pid:08X}:{self.pid * 16:08X}:{self.starttime:08X}"
        return f"UPID:{self.node}:{stamps}:{self.type}:{self.id}:{self.user}:"

    def as_row(self) -> dict[str, Any]:
        user, _mark, token = self.user.partition("!")
        row = {**vars(self), "user": user, "tokenid": token or None}
        row.update(upid=self.upid, pstart=self.pid * 16, daemon=None, log=None)
        return {key: value for key, value in row.items() if value is not None}


class Line(NamedTuple):
    time: int
    node: str
    service: str
    text: str


@dataclass
class Records:
    tasks: dict[str, Task] = field(default_factory=dict)  # by upid, oldest first
    journal: list[Line] = field(default_factory=list)
    reboots: list[dict[str, Any]] = field(default_factory=list)
    commands: list[dict[str, Any]] = field(default_factory=list)

    def start_task(
        self, time: int, node: str, kind: str, subject: object, user: str, daemon: str
    ) -> Task:
        task = Task(node, kind, str(subject), user, 4096 + len(self.tasks), time, daemon)
        self.tasks[task.upid] = task
        return task
