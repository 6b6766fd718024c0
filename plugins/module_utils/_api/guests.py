"""Actions on one guest. Each returns before the action has happened."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from .._model.cluster import Guest
from .._model.config import is_true
from .._model.snapshot_fields import as_amount, as_text, as_whole
from .client import ApiError, Client
from .details import read_version

_CONNTRACK_RELEASE = (9, 0)


@dataclass(frozen=True)
class Task:
    node: str
    upid: str


def request_ha_move(client: Client, sid: str, node: str) -> list[str]:
    """Return the resources that block it, by Proxmox's own account."""
    # Never `relocate`: that would also restart every VM that is kept together with the guest.
    answer = client.post("cluster", "ha", "resources", sid, "migrate", node=node) or {}
    return [f"{row['sid']} ({row['cause']})" for row in answer.get("blocking-resources") or ()]


def start_migration(client: Client, guest: Guest, node: str) -> Task:
    how = {"restart": 1} if guest.is_container else {"online": 1, "with-local-disks": 1}
    if not guest.is_container and _carries_connections(client, guest, node):
        how["with-conntrack-state"] = 1
    if not read_live_guest(client, guest).has_process:
        how = {}
    return Task(guest.node, client.post(*_path(guest), "migrate", target=node, **how))


def _carries_connections(client: Client, guest: Guest, node: str) -> bool:
    """Without the tracked connections, the target's firewall drops those that are open."""
    try:
        offered = client.get(*_path(guest), "migrate").get("has-dbus-vmstate")
        return is_true(offered) and read_version(client, node) >= _CONNTRACK_RELEASE
    except ApiError:
        return False


def switch(client: Client, guest: Guest, action: Literal["start", "shutdown"], grace: int) -> Task:
    """For an HA resource Proxmox turns this into a change of its requested state."""
    how = {"timeout": grace} if action == "shutdown" else {}
    return Task(guest.node, client.post(*_path(guest), "status", action, **how))


def disable(client: Client, sid: str) -> None:
    client.put("cluster", "ha", "resources", sid, state="disabled")


def read_outcome(client: Client, task: Task) -> str | None:
    """None while it runs, empty when it succeeded, else the error."""
    row = client.get("nodes", task.node, "tasks", task.upid, "status")
    if row["status"] == "running":
        return None
    status = str(row.get("exitstatus"))
    return "" if status == "OK" or status.startswith("WARNINGS") else status


def read_live_guest(client: Client, guest: Guest) -> Guest:
    """As its node sees it now. The figures of the list stay while they belong to this state."""
    row = client.get(*_path(guest), "status", "current")
    run_state = row.get("qmpstatus") if row["status"] == "running" else None
    live = replace(
        guest,
        status=str(row["status"] if run_state in (None, "unknown") else run_state),
        lock=row.get("lock") or None,
        name=as_text(row.get("name")),
        template=is_true(row.get("template")),
    )
    if guest.status != "unknown" and live.has_process == guest.has_process:
        return live
    return replace(
        live,
        maxcpu=as_amount(row.get("cpus")),
        maxmem=as_whole(row.get("maxmem")),
        cpu=as_amount(row.get("cpu")),
        mem=as_whole(row.get("mem")),
        memhost=as_whole(row.get("memhost")),
    )


def read_live_state(client: Client, guest: Guest) -> tuple[bool, str | None]:
    """Whether it has a process, and its lock."""
    live = read_live_guest(client, guest)
    return live.has_process, live.lock


def _path(guest: Guest) -> tuple[str, ...]:
    return "nodes", guest.node, guest.type, str(guest.vmid)
