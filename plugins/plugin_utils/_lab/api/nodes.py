"""One node: its status, clock, version and packages."""

from __future__ import annotations

from datetime import datetime, timedelta

from ....module_utils._model.cluster import Row
from ....module_utils._model.phrases import dotted
from ..cluster import power
from ..cluster.packages import Package, packages, upgradable
from ..cluster.processors import cpuinfo
from ..cluster.world import cpu_fraction
from .inventory import NODE_DISK
from .parameters import FLAG, one_of, required
from .routing import Call, Route

REPOSITORY_ID = "0" * 16


def _version(call: Call) -> Row:
    version = call.host.version
    return {"version": dotted(version), "release": dotted(version[:2]), "repoid": REPOSITORY_ID}


def _time(call: Call) -> Row:
    world = call.world
    now = world.now + call.host.skew
    offset = datetime.fromtimestamp(now, world.zone).utcoffset() or timedelta()
    name = world.origin.timezone or str(world.zone)
    return {"time": now, "localtime": now + int(offset.total_seconds()), "timezone": name}


def _status(call: Call) -> Row:
    host = call.host
    cores, memory = call.world.usage(host)
    free = max(host.maxmem - round(memory), 0)
    spare = NODE_DISK["maxdisk"] - NODE_DISK["disk"]
    kernel = {"sysname": "Linux", "release": host.kernel, "version": "#1 SMP", "machine": "x86_64"}
    return {
        "uptime": call.world.now - host.booted,
        "cpu": cpu_fraction(host, cores),
        "cpuinfo": cpuinfo(host),
        "idle": 0,
        "wait": cpu_fraction(host, cores) ** 2 / 25,
        "ksm": {"shared": host.spec.ksm or 0},
        "swap": {"total": 0, "used": 0, "free": 0},
        "kversion": f"Linux {host.kernel} #1 SMP",
        "loadavg": [f"{cores:.2f}"] * 3,
        "memory": {"total": host.maxmem, "used": round(memory), "free": free, "available": free},
        "rootfs": {
            "total": NODE_DISK["maxdisk"],
            "used": NODE_DISK["disk"],
            "free": spare,
            "avail": spare,
        },
        "pveversion": f"pve-manager/{dotted(host.version)}/{REPOSITORY_ID}",
        "current-kernel": kernel,
        "boot-info": {"mode": "legacy-bios"},
    }


def _report(call: Call) -> str:
    """Of the system report's many commands, only the one that shows datacenter.cfg."""
    return (
        "\n==== info about cluster ====\n\n# cat /etc/pve/datacenter.cfg\n"
        f"{call.world.options_text}\n==== info about jobs ====\n"
    )


def _package(package: Package) -> dict[str, str]:
    return {
        **dict.fromkeys(("Package", "Title", "Description"), package.name),
        "OldVersion": package.installed,
        "Version": package.candidate,
        "Arch": "all",
        "Origin": "Proxmox",
        "Priority": "optional",
        "Section": "admin",
    }


def _installed(call: Call) -> list[Row]:
    state = {"CurrentState": "Installed", "RunningKernel": call.host.kernel}
    return [{**_package(package), **state} for package in packages(call.world, call.host)]


def _updates(call: Call) -> list[Row]:
    return [_package(package) for package in upgradable(call.world, call.host)]


def _refresh(call: Call) -> str:
    task = call.world.start_task(call.host.name, "aptupdate", user=call.who.name)
    return call.world.end_task(task).upid


def _leave(call: Call) -> None:
    power.ask_to_leave(call.world, call.host, call.params["command"])


_COMMAND = {"command": required(one_of("reboot", "shutdown"))}
ROUTES = [
    Route("GET /version", _version),
    Route("GET /nodes/{node}/version", _version),
    Route("GET /nodes/{node}/time", _time, "Sys.Audit"),
    Route("GET /nodes/{node}/status", _status, "Sys.Audit"),
    Route("GET /nodes/{node}/report", _report, "Sys.Audit"),
    Route("POST /nodes/{node}/status", _leave, "Sys.PowerMgmt", _COMMAND),
    Route("GET /nodes/{node}/apt/versions", _installed, "Sys.Audit"),
    Route("GET /nodes/{node}/apt/update", _updates, "Sys.Modify"),
    Route("POST /nodes/{node}/apt/update", _refresh, "Sys.Modify", {"notify": FLAG, "quiet": FLAG}),
]
