"""Replication jobs, and the copies of a guest's disks that they keep."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from .world import Machine, Replica, World

_INTERVAL = 900
_STATE = ("last_sync", "last_try", "next_sync", "fail_count", "error", "duration", "vmtype")


def from_snapshot(row: Row, now: int) -> Replica:
    guest, _mark, number = str(row.get("id", "")).partition("-")
    config = {"type": "local", "jobnum": int(number or 0), **row}
    config["guest"] = int(row.get("guest") or guest or 0)
    given = {key: config.pop(key) for key in _STATE if key in config}
    last = int(given.get("last_sync", now - _INTERVAL // 2))
    due = int(given.get("next_sync", last + _INTERVAL))
    return Replica(config, last, due, int(given.get("fail_count", 0)), given.get("error"))


def state(world: World, job: Replica) -> Row:
    """A job that was keeping up at the start goes on doing so."""
    keeps_up = job.last_sync and not job.failures and job.next_sync >= world.began - _INTERVAL
    passed = world.now - world.began if keeps_up and not job.config.get("disable") else 0
    last = min(job.last_sync + passed, world.now)
    row = {"last_sync": last, "next_sync": job.next_sync + passed, "fail_count": job.failures}
    if job.failures:
        return {**row, "last_try": world.now, "error": job.error or "replication failed"}
    return {**row, "last_try": last}


def jobs_of(world: World, guest: Machine) -> dict[str, Replica]:
    """By target."""
    jobs = (job for job in world.replication if job.config["guest"] == guest.spec.vmid)
    return {str(job.config.get("target")): job for job in jobs}


def has_copy(world: World, guest: Machine, node: str) -> bool:
    job = jobs_of(world, guest).get(node)
    return job is not None and job.last_sync > 0


def follow(world: World, guest: Machine, node: str) -> None:
    """The guest's disks are on that node from now on. The job that led there turns round."""
    jobs, source = jobs_of(world, guest), guest.disks_on
    guest.disks_on = node
    if node == source:
        return
    for target, job in jobs.items():
        job.config["source"] = node
        if target == node:
            job.config["target"], job.last_sync = source, job.last_sync or world.now
        elif node not in jobs:
            job.failures, job.error = 1, "No common base snapshot on volume(s)"
