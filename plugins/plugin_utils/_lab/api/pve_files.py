"""Files under /etc/pve, written by hand."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Literal

from ....module_utils._model.cluster import Guest
from ..cluster.build import create_guest
from ..cluster.guest_config import as_in_file, boot_disk_size
from ..cluster.world import World
from . import options_file
from .parameters import TEXT, invalid, one_of, required
from .routing import Call, Route
from .user_file import read_user_file

_GUEST_FILE = re.compile(r"nodes/([^/]+)/(qemu-server|lxc)/(\d+)\.conf")
_KNOWN = "datacenter.cfg, user.cfg, sdn/.running-config or a guest's file under nodes/"


def _write(call: Call) -> None:
    path, text, world = call.params["path"], call.params["text"], call.world
    try:
        if path == "datacenter.cfg":
            options_file.store(world, text)
        elif path == "user.cfg":
            call.lab.access.adopt(read_user_file(text))
        elif path == "sdn/.running-config":
            _write_vnets(world, text)
        elif (place := _GUEST_FILE.fullmatch(path)) and place[1] in world.hosts:
            _write_guest(world, place[1], "lxc" if place[2] == "lxc" else "qemu", place[3], text)
        else:
            raise invalid({"path": f"it must be {_KNOWN}"})
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise invalid({"text": f"cannot use it as {path}: {error!r}"}) from None


def _write_guest(
    world: World, node: str, kind: Literal["qemu", "lxc"], vmid: str, text: str
) -> None:
    host, guest = world.hosts[node], world.guest_by_id(vmid)
    if guest is None:
        sid = f"{'ct' if kind == 'lxc' else 'vm'}:{vmid}"
        new = Guest(sid, int(vmid), kind, node, "stopped")
        create_guest(world, as_in_file(new, text, host.maxcpu))
    elif (guest.node, guest.spec.type) == (node, kind):
        guest.spec = spec = as_in_file(guest.spec, text, host.maxcpu)
        guest.config, guest.lock = spec.config or {}, spec.lock
        guest.maxcpu, guest.maxmem = spec.maxcpu or 0, spec.maxmem or 0
        guest.disk_size = boot_disk_size(guest.config)
        world.measure(host, guest)
    else:
        raise ValueError(f"{guest.spec.sid} exists on {guest.node}")


def _write_vnets(world: World, text: str) -> None:
    config = json.loads(text)
    zones = {name: config["zones"]["ids"][v["zone"]] for name, v in config["vnets"]["ids"].items()}
    for host in world.hosts.values():
        host.spec = replace(host.spec, bridges=None)
        host.vnets = {
            name: {
                "ipam": int("ipam" in zones[name]),
                "vlanaware": vnet.get("vlanaware", 0),
                "comments": vnet.get("alias"),
            }
            for name, vnet in config["vnets"]["ids"].items()
            if host.name in zones[name].get("nodes", [host.name])
        }


_WRITE = {"path": required(TEXT), "text": required(TEXT)}
_READ = {"path": required(one_of("datacenter.cfg"))}
ROUTES = [
    Route("POST /lab/file", _write, "Sys.Modify", _WRITE),
    Route("GET /lab/file", lambda call: call.world.options_text, "Sys.Audit", _READ),
]
