"""What can be made to happen to a guest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...module_utils._model.errors import InputError
from ...module_utils._model.snapshot import parse_snapshot
from .cluster import guests
from .cluster.build import create_guest
from .cluster.load import constant
from .cluster.settings import choice, number
from .cluster.world import EVERY, Host, Machine, World
from .ha.stack import Stack

_RUN_STATES = ("paused", "io-error", "suspended", "prelaunch")


def host_named(world: World, name: str) -> Host:
    return world.hosts[choice(list(world.hosts))(name)]


def guest_named(world: World, name: str) -> Machine:
    guest = world.find_guest(name)
    if guest is None:
        raise ValueError(f"the lab has no guest {name}")
    return guest


def guests_named(world: World, name: str) -> list[Machine]:
    return list(world.guests.values()) if name == EVERY else [guest_named(world, name)]


def guest_actions(stack: Stack) -> dict[str, Callable[..., object]]:
    world, named = stack.world, partial(guest_named, stack.world)
    return {
        "load": partial(_set_load, world),
        "guest-created": partial(_create, world),
        "guest-removed": partial(_remove, world),
        "guest-moved": lambda guest, node: guests.put_on(
            world, named(guest), host_named(world, node).name
        ),
        "guest-started": partial(_switch, stack, "start"),
        "guest-stopped": partial(_switch, stack, "stop"),
        "guest-paused": lambda guest, state="paused": _set_state(
            world, guest, choice(_RUN_STATES)(state)
        ),
        "guest-resumed": lambda guest: _set_state(world, guest, "running"),
        "guest-locked": lambda guest, lock: setattr(named(guest), "lock", lock),
        "guest-unlocked": lambda guest: guests.unlock(world, named(guest)),
        "leftovers-removed": lambda guest: setattr(named(guest), "leftovers", frozenset()),
        "backup-starts": lambda guest: guests.start_backup(world, named(guest)),
        "backup-ends": partial(_end_backup, world),
    }


def _set_load(world: World, guest: str, cpu: str, memory: str | None = None) -> None:
    share = number(0, 1)
    for one in guests_named(world, guest):
        before = one.demand.get(constant, (0, one.spec.mem or 0))[1]
        used = share(memory) * one.maxmem if memory else before
        one.demand = {constant: (share(cpu) * one.maxcpu, used)}
        world.measure(world.hosts[one.node], one)


def _create(world: World, vmid: str, node: str, *keys: str) -> None:
    if world.guest_by_id(vmid):
        raise ValueError(f"guest {vmid} exists")
    row = {"vmid": vmid, "node": host_named(world, node).name, "type": "qemu", "status": "running"}
    row.update(key.partition("=")[::2] for key in keys)
    try:
        [spec] = parse_snapshot({"nodes": [{"node": node}], "guests": [row]}).guests.values()
    except InputError as error:
        raise ValueError(str(error)) from None
    create_guest(world, spec)


def _remove(world: World, guest: str) -> None:
    one = guest_named(world, guest)
    guests.end_jobs(world, lambda job: job.guest is one, "interrupted by signal")
    del world.guests[one.spec.sid], world.hosts[one.node].guests[one.spec.sid]
    world.measure(world.hosts[one.node])


def _switch(stack: Stack, action: str, guest: str) -> None:
    world, one = stack.world, guest_named(stack.world, guest)
    if not world.hosts[one.node].up:
        raise ValueError(f"{guest} is on {one.node}, which is down")
    if stack.manages(one.spec.sid):
        world.files.request_state(one.spec.sid, "started" if action == "start" else "stopped")
    guests.switch(world, one, action)


def _set_state(world: World, guest: str, state: str) -> None:
    one = guest_named(world, guest)
    if one.spec.is_container or not one.running:
        raise ValueError(f"{guest} is not a running VM")
    guests.set_run_state(world, one, state)


def _end_backup(world: World, guest: str) -> None:
    one = guest_named(world, guest)
    guests.end_jobs(world, lambda job: job.guest is one and job.task.type == "vzdump")
    if one.lock == "backup":
        guests.unlock(world, one)
