"""History: rrddata and the metrics export."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ....module_utils._model.cluster import ROUND_SECONDS, Row
from ....module_utils._model.history import History
from ....module_utils._model.load import Amount
from ..cluster.world import Host, Machine, Refusal, cpu_fraction
from .inventory import NODE_DISK
from .parameters import FLAG, INTEGER, TEXT, one_of, required
from .routing import Call, Route

# Seconds between points, and how many points.
_FRAMES = {
    "hour": (60, 60),
    "day": (60, 1440),
    "week": (1800, 336),
    "month": (1800, 1440),
    "year": (21600, 1440),
}
_EXPORT_SECONDS = 1800
_BYTES_PER_CORE_SECOND = 2**20
_NO_PRESSURE = {
    f"pressure{kind}{share}": 0 for kind in ("cpu", "io", "memory") for share in ("some", "full")
}

Figures = dict[str, float]


def _node_figures(host: Host, used: Amount) -> Figures:
    cpu, share = cpu_fraction(host, used[0]), used[1] / host.maxmem
    traffic = used[0] * _BYTES_PER_CORE_SECOND
    return {
        "cpu": cpu,
        "maxcpu": host.maxcpu,
        "memused": used[1],
        "memtotal": host.maxmem,
        "memavailable": max(host.maxmem - used[1], 0),
        "arcsize": host.spec.arcsize or 0,
        "rootused": NODE_DISK["disk"],
        "roottotal": NODE_DISK["maxdisk"],
        "swapused": 0,
        "swaptotal": 0,
        "netin": traffic,
        "netout": traffic / 2,
        "loadavg": used[0],
        "iowait": cpu**2 / 25,
        "pressurecpusome": 20 * cpu**4,
        "pressureiosome": 4 * cpu**2,
        "pressureiofull": cpu**2,
        "pressurememorysome": max(share - 0.9, 0) * 100,
        "pressurememoryfull": max(share - 0.95, 0) * 100,
    }


def _guest_figures(guest: Machine, used: Amount) -> Figures:
    cpu, traffic = cpu_fraction(guest, used[0]), used[0] * _BYTES_PER_CORE_SECOND
    return {
        "cpu": cpu,
        "maxcpu": guest.maxcpu,
        "mem": used[1],
        "maxmem": guest.maxmem,
        "memhost": used[1] + guest.overhead,
        "disk": 0,
        "maxdisk": guest.disk_size,
        **_NO_PRESSURE,
        "netin": traffic,
        "netout": traffic / 2,
        "diskread": traffic,
        "diskwrite": traffic,
    }


def _rows(
    call: Call, measured: Host | Machine, figures: Callable[[Amount], Figures]
) -> dict[int, Figures]:
    """By time. A point stands for the step that ends there."""
    world, frame = call.world, call.params["timeframe"]
    step, points = _FRAMES[frame]
    last = world.now - world.now % step
    recorded = _recorded(measured.spec.history or {}, "day" if step == 60 else "week")
    rows, previous, row = {}, None, {}
    for time in range(last - step * (points - 1), last + 1, step):
        if recorded and time <= world.began:
            rows[time] = recorded(time)
            continue
        used = measured.timeline.mean(time - step, step)
        if used is None or used != previous:
            previous, row = used, figures(used) if used else {}
        rows[time] = row
    return rows


def _recorded(history: History, frame: str) -> Callable[[int], Figures] | None:
    series = history.get(frame) or next(iter(history.values()), None)
    if series is None:
        return None
    columns = {key: series.column(key) for key in series.columns}

    def at(time: int) -> Figures:
        index = -((series.start - time) // series.step)
        samples = (
            (key, column[index]) for key, column in columns.items() if 0 <= index < len(column)
        )
        return {key: sample for key, sample in samples if sample is not None}

    return at


def _node_history(call: Call) -> list[Row]:
    host = call.world.hosts.get(call.params["node"])
    if host is None:
        raise Refusal(f"RRD error: no such node '{call.params['node']}'")
    rows = _rows(call, host, partial(_node_figures, host))
    step = _FRAMES[call.params["timeframe"]][0]
    for began, ended, rate, key in host.transfers:
        for time in range(began - began % step + step, ended + step, step):
            if key in rows.get(time, ()):
                seconds = min(ended, time) - max(began, time - step)
                rows[time] = {**rows[time], key: rows[time][key] + rate * seconds / step}
    return [{"time": time, **row} for time, row in rows.items()]


def _guest_history(call: Call) -> list[Row]:
    guest = call.world.guest_by_id(call.params["vmid"])
    if guest is None:
        raise Refusal(f"RRD error: no such guest '{call.params['vmid']}'")
    rows = _rows(call, guest, partial(_guest_figures, guest))
    return [{"time": time, **row} for time, row in rows.items()]


def _export(call: Call) -> Row:
    world, get = call.world, call.params.get
    names = [call.host.name] if get("local-only") else (get("node-list") or "").split(",")
    hosts = [host for host in world.hosts.values() if host.name in names or names == [""]]
    span = _EXPORT_SECONDS if get("history") else 0
    times = range(world.now, max(world.now - span - 1, get("start-time", 0)), -ROUND_SECONDS)
    return {"data": [row for time in times for host in hosts for row in _samples(host, time)]}


def _samples(host: Host, time: int) -> Iterator[Row]:
    named: dict[str, Host | Machine] = {f"node/{host.name}": host}
    named.update({f"{one.spec.type}/{one.spec.vmid}": one for one in host.guests.values()})
    for name, one in named.items():
        if used := one.timeline.at(time):
            values = {"cpu_current": cpu_fraction(one, used[0]), "cpu_max": one.maxcpu}
            for metric, value in {**values, "mem_used": used[1], "mem_total": one.maxmem}.items():
                yield {
                    "id": name,
                    "metric": metric,
                    "timestamp": time,
                    "type": "gauge",
                    "value": value,
                }


_FRAME = {"timeframe": required(one_of(*_FRAMES)), "cf": one_of("AVERAGE", "MAX")}
_EXPORT = {"history": FLAG, "local-only": FLAG, "node-list": TEXT, "start-time": INTEGER}
ROUTES = [
    Route("GET /cluster/metrics/export", _export, "Sys.Audit", _EXPORT),
    Route("GET /nodes/{node}/rrddata", _node_history, "Sys.Audit", _FRAME, forwarded=False),
    *(
        Route(
            f"GET /nodes/{{node}}/{kind}/{{vmid}}/rrddata",
            _guest_history,
            "VM.Audit",
            _FRAME,
            forwarded=False,
        )
        for kind in ("qemu", "lxc")
    ),
]
