"""Nodes going down and coming back."""

from __future__ import annotations

from ....module_utils._model.config import is_true
from .guests import end_jobs, switch
from .packages import start_system
from .world import Host, World

_INTERRUPTED = "unexpected status"


def ask_to_leave(world: World, host: Host, how: str) -> None:
    """A reboot or a shutdown; the node's HA agent decides when it goes."""
    if not world.suffers("reboot-ignored", host.name):
        host.leaving = how
        world.stir()


def go_down(world: World, host: Host, cause: str) -> None:
    host.back_at = None
    if not host.up:
        return
    running = [guest for guest in host.guests.values() if guest.running]
    world.records.reboots.append(
        {
            "node": host.name,
            "cause": cause,
            "time": world.now,
            "running": sorted(guest.spec.sid for guest in running),
            "also_down": [other.name for other in world.hosts.values() if not other.up],
        }
    )
    if cause in ("power", "fence"):
        # Nothing is left to end them, or to lift their locks.
        host.orphans = [job for job in world.jobs if job.task.node == host.name]
        world.jobs = [job for job in world.jobs if job not in host.orphans]
    end_jobs(world, lambda job: host.name in (job.task.node, job.target), _INTERRUPTED)
    host.up, host.leaving = False, None
    if cause in ("reboot", "fence"):
        host.back_at = world.now + world.settings.reboot_seconds
    for guest in running:
        guest.started = None
    world.measure(host, *running)
    world.count_votes()


def boot(world: World, host: Host) -> None:
    if host.up:
        return
    host.up, host.back_at, host.booted = True, None, world.now
    start_system(host)
    world.measure(host)
    world.count_votes()
    while host.orphans:
        world.end_task(host.orphans.pop().task, _INTERRUPTED)
    for sid, guest in host.guests.items():
        if guest.lock == "backup":
            guest.lock = None
        resource = world.files.resources.parsed.get(sid)
        if is_true(guest.config.get("onboot")) and not (resource and resource.managed):
            switch(world, guest, "start")


def boot_if_due(world: World, host: Host) -> None:
    due = host.back_at is not None and host.back_at <= world.now
    if due and not world.suffers("reboot-hangs", host.name):
        boot(world, host)
