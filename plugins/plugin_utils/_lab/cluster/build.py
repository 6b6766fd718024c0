"""Build the simulated cluster from a snapshot."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ....module_utils._model.cluster import Cluster, Guest, Node
from ....module_utils._model.config import AUTO_REBALANCE, REBALANCE_ON_START, is_true
from ....module_utils._model.errors import InputError
from ....module_utils._model.load import Amount
from ....module_utils._model.notes import write_notes
from ....module_utils._model.snapshot import dump_resource, dump_rule, parse_snapshot
from . import broadcast, load, replication
from .guest_config import boot_disk_size
from .healthy import GIB, filled_guest, filled_in
from .load import DAY, HOUR, Demand, constant
from .releases import in_full, kernel_of
from .settings import Cycle, read_settings
from .world import Host, Machine, World

# Guests with the same cycle share one shape, so a node's load is a sum of few terms.
_daily, _nightly, _drifting = cache(load.daily), cache(load.nightly), cache(load.drifting)


def build_world(snapshot: Any) -> World:
    given = parse_snapshot(snapshot)
    settings = read_settings(snapshot)
    origin = filled_in(given, settings)
    now = origin.time or int(time.time())
    world = World(origin, settings, _zone(origin), now, now, settings.ceph or _ceph(origin))
    for index, cycle in enumerate(settings.load):
        if not any(map(cycle.covers, origin.guests.values())):
            raise InputError(f"The snapshot's lab.load[{index}] selects no guest. Fix its guests.")
    world.hosts = {
        name: _host(node, number, now)
        for number, (name, node) in enumerate(origin.nodes.items(), 1)
    }
    for guest in origin.guests.values():
        add_guest(world, guest)
    _take_first_reports(world, given)
    world.counts_memory = any(guest.memhost for guest in origin.guests.values())
    world.replication = [replication.from_snapshot(row, now) for row in origin.replication or ()]
    for sid, resource in origin.resources.items():
        world.files.resources.put(sid, dump_resource(resource))
    for name, rule in origin.rules.items():
        world.files.rules.put(name, dump_rule(rule))
    world.set_options(_options(origin))
    return world


def _take_first_reports(world: World, given: Cluster) -> None:
    """Just before the start. An offline node whose size is still listed has only now died."""
    world.now -= 1
    for name, host in world.hosts.items():
        host.up = host.up or given.nodes[name].maxcpu is not None
        for guest in host.guests.values():
            guest.started = guest.started if host.up else None
        host.own_load = _own_load(host)
        world.measure(host, *host.guests.values())
    world.count_votes()
    broadcast.send(world)
    world.now += 1
    for host in world.hosts.values():
        for guest in host.guests.values():
            if guest.spec.status == "unknown":
                guest.listing = None
                world.changed.add(guest)
        if host.spec.offline:
            host.up = False
            for guest in host.guests.values():
                guest.started = None
            world.measure(host, *host.guests.values())
    world.count_votes()


def create_guest(world: World, guest: Guest) -> None:
    host = world.hosts[guest.node]
    machine = add_guest(world, filled_guest(guest, world.origin))
    machine.started = world.now if machine.running and host.up else None
    machine.timeline.change(world.now - 1, None)
    world.measure(host, machine)


def add_guest(world: World, guest: Guest) -> Machine:
    host = world.hosts[guest.node]
    machine = Machine(
        spec=guest,
        node=guest.node,
        maxcpu=guest.maxcpu or 0,
        maxmem=guest.maxmem or 0,
        config=guest.config or {},
        demand=_demand(world, guest),
        started=world.now - HOUR if guest.has_process else None,
        lock=guest.lock or (guest.config or {}).get("lock"),
        disks_on=guest.node,
        disk_size=boot_disk_size(guest.config or {}),
        run_state=guest.status if guest.has_process else "running",
        overhead=max((guest.memhost or 0) - (guest.mem or 0), 0),
    )
    world.guests[guest.sid] = host.guests[guest.sid] = machine
    return machine


def _host(node: Node, number: int, now: int) -> Host:
    version = in_full(node.version or ())
    return Host(
        spec=node,
        name=node.name,
        number=number,
        maxcpu=node.maxcpu or 0,
        maxmem=node.maxmem or 0,
        version=version,
        kernel=kernel_of(version),
        booted=now - (node.uptime or DAY),
        up=node.status != "offline",
        skew=round(node.clock_skew or 0),
        inactive=dict.fromkeys(node.inactive_storage or (), 0),
    )


def _base_load(guest: Guest) -> Amount:
    return (guest.cpu or 0) * (guest.maxcpu or 0), guest.mem or 0


def _own_load(host: Host) -> Amount:
    """What the node's measurement leaves after its guests, so that the snapshot's figures hold."""
    running = [guest for guest in host.guests.values() if guest.running]
    used = [_base_load(guest.spec) for guest in running] + [(0, one.overhead) for one in running]
    cpu, mem = (host.spec.cpu, host.spec.mem) if host.up else (None, None)
    return (
        0.2 if cpu is None else cpu * host.maxcpu - sum(amount[0] for amount in used),
        GIB if mem is None else mem - sum(amount[1] for amount in used),
    )


def _demand(world: World, guest: Guest) -> Demand:
    cycle = next((one for one in reversed(world.settings.load) if one.covers(guest)), None)
    calm = _calm_demand(world, guest, cycle)
    if not (cycle and guest.maxcpu and (cycle.noise or cycle.spikes)):
        return calm
    seed, seconds = f"{cycle.seed:g} {guest.vmid}", 60 * round(cycle.spike_minutes)
    return load.Noisy(calm, guest.maxcpu, seed, cycle.noise, cycle.spikes, seconds).demand()


def _calm_demand(world: World, guest: Guest, cycle: Cycle | None) -> Demand:
    rest = _base_load(guest)
    if cycle is None or cycle.cycle == "steady":
        return {constant: rest}
    if cycle.cycle == "recorded":
        return _as_recorded(guest) or {constant: rest}
    peak_mem = rest[1] if cycle.peak_mem is None else cycle.peak_mem * (guest.maxmem or 0)
    rise = cycle.peak * (guest.maxcpu or 0) - rest[0], peak_mem - rest[1]
    return {constant: rest, _shape(world, cycle): rise}


def _shape(world: World, cycle: Cycle) -> load.Shape:
    if cycle.cycle == "drifting":
        return _drifting(world.began + cycle.from_day * DAY, cycle.days * DAY)
    offset = datetime.fromtimestamp(world.began, world.zone).utcoffset() or timedelta()
    hour = {"daily": 14, "nightly": 1}[cycle.cycle] if cycle.at is None else cycle.at
    moment = hour * HOUR - offset.total_seconds()
    return _daily(moment) if cycle.cycle == "daily" else _nightly(moment, cycle.hours * HOUR)


def _as_recorded(guest: Guest) -> Demand | None:
    frames = guest.history or {}
    series = frames.get("week") or frames.get("day")
    cpu = series and load.recorded(series, "cpu")
    if not series or not cpu:
        return None
    mem = load.recorded(series, "mem")
    memory: Demand = {mem: (0.0, 1.0)} if mem else {constant: (0.0, guest.mem or 0)}
    return {cpu: (guest.maxcpu or 0, 0.0), **memory}


def _zone(cluster: Cluster) -> tzinfo:
    if cluster.timezone:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(cluster.timezone)
    return timezone(timedelta(seconds=cluster.utc_offset or 0))


def _ceph(cluster: Cluster) -> str:
    rows = cluster.storage or ()
    own = any(row.get("type") in ("rbd", "cephfs") and "monhost" not in row for row in rows)
    return "healthy" if own else "absent"


def _options(cluster: Cluster) -> dict[str, Any]:
    options = dict(cluster.options or {})
    options.pop("allowed-tags", None)
    for key in ("migration", "replication"):
        if isinstance(options.get(key), Mapping):
            options[key] = {"type": "secure", **options[key]}
    if cluster.notes.entries:
        options["description"] = write_notes(options.get("description", ""), cluster.notes)
    crs: Mapping[str, object] = {
        key: int(is_true(value)) if key in (AUTO_REBALANCE, REBALANCE_ON_START) else value
        for key, value in cluster.crs.stored.items()
    }
    return {**options, "crs": crs} if crs else options
