"""Hook scripts and cloud-init files."""

from __future__ import annotations

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from .guest_config import properties
from .volumes import storage_fault, storage_row, volumes
from .world import Machine, World


def on(world: World, storage: str, node: str) -> list[str]:
    """Where the snapshot does not say, a storage has all that guests name."""
    shared = is_true(storage_row(world, storage).get("shared"))
    hosts = [host for host in world.hosts.values() if shared or host.name == node]
    lists = [known[storage] for host in hosts if storage in (known := host.spec.snippets or {})]
    if lists:
        return sorted({volid for volids in lists for volid in volids})
    named = {volid for guest in world.guests.values() for volid in _named(guest.config)}
    return sorted(volid for volid in named if volid.startswith(f"{storage}:"))


def fault(world: World, guest: Machine, node: str, *, cold: bool) -> str | None:
    """The cloud-init drive is made anew only at a cold start."""
    remade = cold and any(volume.cloud_init for volume in volumes(world, guest.config))
    for volid in _named(guest.config, with_cloud_init=remade):
        storage = volid.partition(":")[0]
        if failure := storage_fault(world, storage, node):
            return failure
        # If the guest's first node lacks it too, the snapshot's token could not see snippets.
        if volid in on(world, storage, guest.spec.node) and volid not in on(world, storage, node):
            return f"script or snippet '{volid}' does not exist"
    return None


def _named(config: Row, with_cloud_init: bool = True) -> list[str]:
    custom = properties(config.get("cicustom", "")).values() if with_cloud_init else ()
    return [str(volid) for volid in (config.get("hookscript"), *custom) if volid]
