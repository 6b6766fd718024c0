"""Recorded load: rrddata rows as columns."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from .._model.cluster import Guest, Row
from .._model.history import Series, pack_column
from .client import Client

_NODE_KEYS = (
    "cpu",
    "memused",
    "memtotal",
    "arcsize",
    "iowait",
    "netin",
    "netout",
    "pressureiosome",
)
_GUEST_KEYS = ("cpu", "mem")


def read_node_series(client: Client, node: str, timeframe: str) -> Series | None:
    return _series(client.get("nodes", node, "rrddata", timeframe=timeframe), _NODE_KEYS)


def read_guest_series(client: Client, guest: Guest, timeframe: str) -> Series | None:
    path = ("nodes", guest.node, guest.type, guest.vmid, "rrddata")
    rows = client.get(*path, timeframe=timeframe) or ()
    # `cpu` is a share of the cores that it had then.
    resized = any(float(row["maxcpu"]) != guest.maxcpu for row in rows if row.get("maxcpu"))
    return _series(rows, (*_GUEST_KEYS, "maxcpu") if resized else _GUEST_KEYS)


def _series(rows: Sequence[Row] | None, keys: Sequence[str]) -> Series | None:
    by_time = {int(row["time"]): row for row in rows or ()}
    times = sorted(by_time)
    if len(times) < 2:
        return None
    step = min(later - earlier for earlier, later in pairwise(times))
    grid = [by_time.get(time, {}) for time in range(times[0], times[-1] + 1, step)]
    columns = {
        key: pack_column(None if row.get(key) is None else float(row[key]) for row in grid)
        for key in keys
    }
    return Series(times[0], step, {key: text for key, text in columns.items() if text.strip(",")})
