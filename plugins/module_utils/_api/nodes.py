"""A node's boots."""

from __future__ import annotations

from .client import Client


def read_time(client: Client, node: str) -> int:
    return int(client.get("nodes", node, "time")["time"])


def read_boot_time(client: Client, node: str) -> int:
    """On the node's own clock. That is read first, so a slow answer cannot fake a later boot."""
    now = read_time(client, node)
    return now - int(client.get("nodes", node, "status")["uptime"])


def request_reboot(client: Client, node: str) -> None:
    client.post("nodes", node, "status", command="reboot")


def read_ca_fingerprint(client: Client, node: str) -> str | None:
    rows = client.get("nodes", node, "certificates", "info") or ()
    own = (row for row in rows if row.get("filename") == "pve-root-ca.pem")
    return next((row.get("fingerprint") for row in own), None)
