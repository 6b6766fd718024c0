"""What a node has at this moment of the things that guests need."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.cluster import Row
from .._model.config import is_true
from .client import Client

_JOB_STATE_KEYS = ("last_sync", "next_sync", "fail_count")
_CPU_MODEL_KEYS = ("cputype", "reported-model", "flags")


def read_inactive_storage(client: Client, node: str) -> Sequence[str]:
    rows = client.get("nodes", node, "storage") or ()
    enabled = (row for row in rows if is_true(row.get("enabled", 1)))
    return sorted(row["storage"] for row in enabled if not is_true(row.get("active", 1)))


def read_snippets(client: Client, node: str, storage: str) -> Sequence[str]:
    """Proxmox lists none, and no error, to a token without Datastore.Allocate."""
    rows = client.get("nodes", node, "storage", storage, "content", content="snippets")
    return sorted(row["volid"] for row in rows or ())


def read_free_instances(client: Client, node: str, mapping: str) -> dict[str, int]:
    """By mdev type. A mapping of several cards has a row for each."""
    free: dict[str, int] = {}
    for row in client.get("nodes", node, "hardware", "pci", mapping, "mdev") or ():
        free[row["type"]] = free.get(row["type"], 0) + int(row.get("available") or 0)
    return free


def read_zfs_cache(client: Client, node: str) -> int | None:
    rows = client.get("nodes", node, "rrddata", timeframe="hour") or ()
    samples = [(int(row["time"]), row["arcsize"]) for row in rows if row.get("arcsize") is not None]
    return int(float(max(samples)[1])) if samples else None


def read_job_states(client: Client, node: str) -> dict[str, Row]:
    """Of the replication jobs of the guests on that node. Without the error: free text."""
    return {
        str(row["id"]): {key: int(row.get(key) or 0) for key in _JOB_STATE_KEYS}
        for row in client.get("nodes", node, "replication") or ()
    }


def read_cpu_models(client: Client) -> Sequence[Row]:
    rows = client.get("cluster", "qemu", "custom-cpu-models") or ()
    return [{key: row[key] for key in _CPU_MODEL_KEYS if key in row} for row in rows]
