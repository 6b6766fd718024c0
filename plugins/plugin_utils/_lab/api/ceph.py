"""Ceph's status, flags and safety check."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from ..cluster import ceph
from .networks import osd_addresses
from .parameters import FLAG, TEXT, one_of, required
from .routing import Call, Route

_GROUPS = 128


def _status(call: Call) -> Row:
    world, warnings = call.world, {}
    ceph.check_answers(world)
    down, degraded = ceph.osds_down(world), _GROUPS // 4 * ceph.degraded(world)
    if world.ceph_flags:
        warnings["OSDMAP_FLAGS"] = f"{','.join(sorted(world.ceph_flags))} flag(s) set"
    if down:
        warnings["OSD_DOWN"] = f"{len(down)} osds down"
    if degraded:
        warnings["PG_DEGRADED"] = f"Degraded data redundancy: {degraded} pgs degraded"
    checks = {
        name: {"severity": "HEALTH_WARN", "summary": {"message": text}, "muted": False}
        for name, text in warnings.items()
    }
    states = {"active+clean": _GROUPS - degraded, "active+undersized+degraded": degraded}
    groups = [{"state_name": state, "count": count} for state, count in states.items() if count]
    size = len(world.hosts)
    return {
        "health": {"status": "HEALTH_WARN" if checks else "HEALTH_OK", "checks": checks},
        "pgmap": {"num_pgs": _GROUPS, "pgs_by_state": groups},
        "osdmap": {"num_osds": size, "num_in_osds": size, "num_up_osds": size - len(down)},
        "quorum_names": [name for name in ceph.monitors(world) if name in world.members],
    }


def _metadata(call: Call) -> Row:
    world = call.world
    ceph.check_answers(world)
    packages, daemons = {}, {}
    for name, host in world.hosts.items():
        installed, running = ceph.versions(host)
        parts = installed.split(".")
        packages[name] = {"version": {"str": installed, "parts": parts}, "buildcommit": "0" * 40}
        daemons[name] = {"hostname": name, "ceph_version_short": running}
    return {
        "node": packages,
        "osd": [
            {"id": host.number - 1, **daemons[name], **osd_addresses(world, name)}
            for name, host in world.hosts.items()
        ],
        "mon": {f"{name}@{name}": {"name": name, **daemons[name]} for name in ceph.monitors(world)},
        "mgr": {},
        "mds": {},
    }


def _flags(call: Call) -> list[Row]:
    ceph.check_answers(call.world)
    return [{"name": name, "value": int(name in call.world.ceph_flags)} for name in ceph.FLAGS]


def _flag(call: Call) -> int:
    ceph.check_answers(call.world)
    return int(call.params["flag"] in call.world.ceph_flags)


def _set_flag(call: Call) -> None:
    ceph.set_flag(call.world, call.params["flag"], bool(call.params["value"]))


def _safety(call: Call) -> Row:
    ceph.check_answers(call.world)
    if ceph.may_stop(call.world):
        return {"safe": 1, "status": ""}
    return {"safe": 0, "status": f"unsafe to stop {call.params['service']} at this time"}


_NAME = {"flag": one_of(*ceph.FLAGS)}
_SAFETY = {
    "service": required(one_of("osd", "mon", "mds")),
    "action": required(one_of("stop", "destroy")),
    "id": required(TEXT),
}
ROUTES = [
    Route("GET /cluster/ceph/status", _status, "Sys.Audit"),
    Route(
        "GET /cluster/ceph/metadata", _metadata, "Sys.Audit", {"scope": one_of("all", "versions")}
    ),
    Route("GET /cluster/ceph/flags", _flags, "Sys.Audit"),
    Route("GET /cluster/ceph/flags/{flag}", _flag, "Sys.Audit", _NAME),
    Route(
        "PUT /cluster/ceph/flags/{flag}",
        _set_flag,
        "Sys.Modify",
        {**_NAME, "value": required(FLAG)},
    ),
    Route("GET /nodes/{node}/ceph/status", _status, "Sys.Audit"),
    Route("GET /nodes/{node}/ceph/cmd-safety", _safety, "Sys.Audit", _SAFETY),
]
