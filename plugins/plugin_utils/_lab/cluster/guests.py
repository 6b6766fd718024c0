"""Start, stop, move and back up guests."""

from __future__ import annotations

import math
from collections.abc import Callable

from . import replication, volumes
from .guest_config import listed_cpus
from .obstacles import lock_fault, move_obstacle, start_obstacle
from .records import API_DAEMON, HA_AGENT, ROOT, Task
from .world import Job, Machine, World

ABORTED = "migration aborted"
_SHUTDOWN_IGNORED = "VM quit/powerdown failed - got timeout"
_LINK_SPEED = 2**30  # bytes a second, where a move takes no time to speak of


def set_power(world: World, guest: Machine, on: bool) -> None:
    if guest.running != on:
        guest.started, guest.run_state = world.now if on else None, "running"
        world.measure(world.hosts[guest.node], guest)


def set_run_state(world: World, guest: Machine, state: str) -> None:
    guest.run_state = state
    world.measure(world.hosts[guest.node], guest)


def put_on(world: World, guest: Machine, node: str) -> None:
    source, target = world.hosts[guest.node], world.hosts[node]
    target.guests[guest.spec.sid] = source.guests.pop(guest.spec.sid)
    guest.node, guest.arrived = node, world.now
    if guest.spec.is_container and guest.maxcpu == source.maxcpu:
        guest.maxcpu = listed_cpus(guest.spec, target.maxcpu)
    if not target.up:
        guest.started = None
    world.measure(source)
    world.measure(target, guest)


def switch(world: World, guest: Machine, action: str, daemon: str = API_DAEMON) -> Task:
    """Start, shut down or stop it, at once."""
    task = _task(world, guest, action, ROOT, daemon)
    return world.end_task(task, _switch(world, guest, action))


def switch_soon(world: World, guest: Machine, action: str, user: str) -> Task:
    """The same, by the end of the next round."""
    task = _task(world, guest, action, user)

    def finish(failure: str | None) -> None:
        world.end_task(task, failure or _switch(world, guest, action))

    world.jobs.append(Job(task, guest, world.now + 1, finish))
    return task


def migrate(
    world: World,
    guest: Machine,
    target: str,
    done: Callable[[bool], None],
    user: str | None = None,
    *,
    force: bool = True,
) -> Task:
    """Without a user it is HA that asks, and HA uses force."""
    daemon, began = API_DAEMON if user else HA_AGENT, world.now
    task = _task(world, guest, "migrate", user or ROOT, daemon)
    if obstacle := move_obstacle(world, guest, target, force=force):
        world.end_task(task, obstacle)
        done(False)
        return task
    kind = "CT" if guest.spec.is_container else "VM"
    task.log.append(f"starting migration of {kind} {guest.spec.vmid} to node '{target}'")
    source, guest.lock = world.hosts[guest.node], "migrate"
    size = world.usage(guest)[1]

    def finish(failure: str | None) -> None:
        if world.suffers("migrate-fails", guest.spec.sid):
            failure = ABORTED
        guest.lock = None
        if failure is None:
            rate = size / max(world.now - began, size / _LINK_SPEED, 1)
            source.transfers.append((began, world.now, rate, "netout"))
            world.hosts[target].transfers.append((began, world.now, rate, "netin"))
            replication.follow(world, guest, target)
            put_on(world, guest, target)
        world.end_task(task, failure)
        done(failure is None)

    speed = (world.settings.migration_mib_per_second or math.inf) * 2**20
    due = began + max(world.settings.migration_seconds + size / speed, 1)
    world.jobs.append(Job(task, guest, due, finish, target))
    return task


def start_backup(world: World, guest: Machine) -> None:
    task = world.start_task(guest.node, "vzdump", guest.spec.vmid)
    guest.lock = "backup"
    if not (guest.running or guest.spec.is_container or guest.spec.template):
        set_power(world, guest, True)
        set_run_state(world, guest, "prelaunch")

    def finish(failure: str | None) -> None:
        unlock(world, guest)
        world.end_task(task, failure)

    world.jobs.append(Job(task, guest, math.inf, finish))


def unlock(world: World, guest: Machine) -> None:
    if not guest.in_service:
        set_power(world, guest, False)
    guest.lock = None


def end_jobs(world: World, chosen: Callable[[Job], bool], failure: str | None = None) -> None:
    for job in list(filter(chosen, world.jobs)):
        world.jobs.remove(job)
        job.finish(failure)


def end_due_jobs(world: World) -> None:
    def due(job: Job) -> bool:
        hangs = job.target is not None and world.suffers("migrate-hangs", job.guest.spec.sid)
        return job.due <= world.now and not hangs

    def cut_off(job: Job) -> bool:
        return job.target is not None and not {job.task.node, job.target} <= world.quorate

    for task in (job.task for job in world.jobs if job.task.daemon == HA_AGENT):
        world.log(task.node, HA_AGENT, f"Task '{task.upid}' still active, waiting")
    end_jobs(world, cut_off, ABORTED)
    end_jobs(world, due)


def _task(world: World, guest: Machine, action: str, user: str, daemon: str = API_DAEMON) -> Task:
    return world.start_task(guest.node, guest.task_type(action), guest.spec.vmid, user, daemon)


def _switch(world: World, guest: Machine, action: str) -> str | None:
    if action == "start":
        return _start(world, guest)
    if guest.lock:
        return lock_fault(guest)
    if action == "shutdown" and guest.status not in ("running", "stopped"):
        return "VM is paused - cannot shutdown"
    if action == "shutdown" and world.suffers("shutdown-ignored", guest.spec.sid):
        return _SHUTDOWN_IGNORED
    set_power(world, guest, False)
    return None


def _start(world: World, guest: Machine) -> str | None:
    if guest.running:
        if not guest.in_service:
            set_run_state(world, guest, "running")  # in the process that its backup started
        return None
    if guest.lock == "suspended":
        guest.lock = None
    if failure := lock_fault(guest) or start_obstacle(world, guest):
        return failure
    if guest.node != guest.disks_on:
        volumes.take_over(world, guest)
    set_power(world, guest, True)
    return None
