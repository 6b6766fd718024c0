"""The two commands that disarm and arm HA. Both only queue, and a repeat is ignored."""

from __future__ import annotations

from .client import Client

_STATUS = ("cluster", "ha", "status")


def can_disarm(client: Client) -> bool:
    return any(row.get("name") == "disarm-ha" for row in client.get(*_STATUS))


def request_disarm(client: Client, resource_mode: str) -> None:
    client.post_repeatable(*_STATUS, "disarm-ha", **{"resource-mode": resource_mode})


def request_arm(client: Client) -> None:
    client.post_repeatable(*_STATUS, "arm-ha")
