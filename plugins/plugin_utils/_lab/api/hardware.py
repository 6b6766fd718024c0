"""Resource mappings, mediated devices and custom CPU models."""

from __future__ import annotations

from functools import partial

from ....module_utils._model.cluster import Row
from ..cluster import devices
from ..cluster.files import digest_of
from ..cluster.world import Refusal
from .parameters import NODE
from .routing import Call, Route


def _mappings(kind: str, call: Call) -> list[Row]:
    rows = (call.world.origin.mappings or {}).get(kind, ())
    digest = digest_of(rows)
    return [
        {**row, "type": kind, "digest": digest}
        for row in rows
        if call.who.may("Mapping.Audit", f"/mapping/{kind}/{row.get('id')}")
    ]


def _mdev_types(call: Call) -> list[Row]:
    name = call.params["mapping"]
    if not call.who.may("Mapping.Audit", f"/mapping/pci/{name}"):
        raise Refusal(f"Permission check failed (/mapping/pci/{name}, Mapping.Audit)", 403)
    free = devices.free_instances(call.world, call.host, name)
    return [{"type": kind, "available": n, "description": ""} for kind, n in free.items()]


def _cpu_models(call: Call) -> list[Row]:
    return [
        row
        for row in call.world.origin.cpu_models or ()
        if call.who.may("Mapping.Audit", f"/mapping/cpu/{row['cputype'].removeprefix('custom-')}")
    ]


ROUTES = [
    Route("GET /nodes/{node}/hardware/pci/{mapping}/mdev", _mdev_types),
    Route("GET /cluster/qemu/custom-cpu-models", _cpu_models),
    *(
        Route(f"GET /cluster/mapping/{kind}", partial(_mappings, kind), params={"check-node": NODE})
        for kind in ("pci", "usb", "dir")
    ),
]
