"""The cluster-wide lists, as a Cluster. A fixed number of requests, whatever its size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .._model.cluster import Agent, Cluster, Manager, Row, Service
from .._model.config import is_true
from .._model.drained import with_noted_names
from .._model.lost_notes import with_marked_stop
from .._model.snapshot import parse_snapshot
from .client import Client
from .config import (
    declared_rules,
    read_all_rule_rows,
    read_options,
    read_resource_rows,
)
from .lock_rules import parse_lock_rules

_NODE_FIGURES = ("maxcpu", "maxmem", "cpu", "mem", "uptime")


@dataclass(frozen=True)
class Membership:
    name: str | None  # None on a node that is in no cluster
    quorate: bool
    nodes: list[Row]

    @property
    def answering(self) -> str:
        return str(max(self.nodes, key=lambda row: is_true(row.get("local")))["name"])

    @property
    def online(self) -> list[str]:
        return [str(row["name"]) for row in self.nodes if is_true(row.get("online"))]


def read_membership(client: Client) -> Membership:
    """From a host that has quorum if there is one, since the others answer from stale files."""
    membership = _membership(client)
    for _other in client.settings.endpoints[1:]:
        if membership.quorate:
            break
        client.prefer_next_host()
        membership = _membership(client)
    return membership


def _membership(client: Client) -> Membership:
    rows = client.get("cluster", "status")
    cluster = _first(rows, "cluster")
    nodes = sorted(_of_type(rows, "node"), key=lambda row: str(row["name"]))
    return Membership(cluster.get("name"), is_true(cluster.get("quorate", 1)), nodes)


def read_state(client: Client, membership: Membership) -> Cluster:
    options = read_options(client)
    resources, rules = read_resource_rows(client), read_all_rule_rows(client) or []
    lock = parse_lock_rules(rules)
    manager = read_manager(client)
    rows = client.get("cluster", "resources")
    figures = {row.get("node"): row for row in _of_type(rows, "node")}
    inactive: dict[str, list[str]] = defaultdict(list)
    free: dict[str, dict[str, int]] = defaultdict(dict)
    for row in _of_type(rows, "storage"):
        if row.get("status") == "unknown":
            inactive[row["node"]].append(row["storage"])
        elif row.get("maxdisk") and row.get("disk") is not None:
            free[row["node"]][row["storage"]] = max(0, int(row["maxdisk"]) - int(row["disk"]))
    names = {row["name"] for row in membership.nodes}
    guests = sorted(_of_type(rows, "qemu", "lxc"), key=lambda row: int(row["vmid"]))
    down = names.difference(membership.online)
    guests = [_unconfirmed(row) if row.get("node") in down else row for row in guests]
    # A node that was removed from the cluster may leave its guests' files behind.
    orphans = [row for row in guests if row.get("node") not in names]
    cluster = parse_snapshot(
        {
            "name": membership.name,
            "quorate": membership.quorate,
            "nodes": [
                _node(row, figures.get(row["name"], {}), manager, inactive[row["name"]])
                | {"storage_free": free.get(row["name"])}
                for row in membership.nodes
            ],
            "guests": [row for row in guests if row.get("node") in names],
            "resources": resources,
            "rules": declared_rules(rules),
            "options": options.others,
            "unread": {
                f"guest {row['vmid']}": f"its node {row.get('node')} is not in the cluster"
                for row in orphans
            },
        }
    )
    cluster = replace(
        cluster,
        crs=options.crs,
        notes=with_marked_stop(options.notes, lock.stops.values()),
        manager=manager,
        has_lock_rules=lock.holder is not None or bool(lock.stops),
    )
    return with_noted_names(cluster)


def read_guest_nodes(client: Client) -> dict[int, str]:
    rows = _of_type(client.get("cluster", "resources", type="vm"), "qemu", "lxc")
    return {int(row["vmid"]): str(row["node"]) for row in rows}


def read_manager(client: Client) -> Manager:
    current = client.get("cluster", "ha", "status", "current")
    return parse_manager(current, client.get("cluster", "ha", "status", "manager_status"))


def parse_manager(current: Iterable[Row], reply: Row) -> Manager:
    status = reply.get("manager_status") or {}
    fencing = _first(current, "fencing")
    # Before 9.2 there is no fencing row, and HA is armed whenever a manager is active.
    active = "(active" in str(_first(current, "master").get("status"))
    return Manager(
        master=status.get("master_node"),
        timestamp=_number(status.get("timestamp")),
        armed_state=fencing.get("armed-state") or ("armed" if active else "standby"),
        resource_mode=fencing.get("resource_mode"),
        node_status=dict(sorted((status.get("node_status") or {}).items())),
        services={
            sid: Service(
                str(row.get("state")),
                str(row.get("node")),
                row.get("target"),
                is_true(row.get("running")),
                row.get("maintenance_node"),
            )
            for sid, row in sorted((status.get("service_status") or {}).items())
        },
        agents={
            node: Agent(row.get("mode"), row.get("state"), _number(row.get("timestamp")))
            for node, row in sorted((reply.get("lrm_status") or {}).items())
            if row
        },
    )


def _node(member: Row, figures: Row, manager: Manager, inactive: list[str]) -> dict[str, Any]:
    name = member["name"]
    row = {"node": name, "ip": member.get("ip")}
    if not is_true(member.get("online")):
        sizes = {key: figures.get(key) for key in ("maxcpu", "maxmem")}
        return {**row, **sizes, "status": "offline"}
    # Without the node's own figures, nothing that it reports is listed, active or not.
    if inactive and figures.get("status") == "online":
        row["inactive_storage"] = sorted(inactive)
    # The node lists call a node in maintenance online; only the HA manager knows better.
    told = manager.agents.get(name, Agent()).mode if manager.idle else manager.node_status.get(name)
    status = "maintenance" if told == "maintenance" else "online"
    return {**row, **{key: figures.get(key) for key in _NODE_FIGURES}, "status": status}


def _unconfirmed(guest: Row) -> Row:
    """The list repeats a dead node's last report for five minutes."""
    if guest.get("status") == "stopped":
        return guest
    return {**guest, "status": "unknown", "cpu": None, "mem": None, "memhost": None}


def _of_type(rows: Iterable[Row], *types: str) -> list[Row]:
    return [row for row in rows if row.get("type") in types]


def _first(rows: Iterable[Row], kind: str) -> Row:
    return next((row for row in rows if row.get("type") == kind), {})


def _number(value: Any) -> int | None:
    return None if value in (None, "") else int(value)
