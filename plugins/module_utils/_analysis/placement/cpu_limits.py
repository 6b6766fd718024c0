"""What a VM's processors mean for where it can go."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._model.phrases import listing
from .cpu_types import CpuType, flag_changes, named_type, variant_flags
from .facilities import properties
from .limit import Limit, Line
from .needs import cpu_type


def thread_limits(line: Line) -> Iterator[Limit]:
    """Sockets times cores, whatever `vcpus` says. The listed size is never more than that."""
    guest, processors = line.guest, line.offers.processors
    configured = int(line.config.get("sockets") or 1) * int(line.config.get("cores") or 1)
    threads = max(configured, int(guest.maxcpu or 0))
    if threads > (processors.fewest_threads or threads):
        nodes = processors.with_threads(threads)
        if guest.node in nodes or not (line.exists and guest.running):
            yield from line.needs("threads", f"a processor with {threads} threads", nodes)


def affinity_limits(line: Line) -> Iterator[Limit]:
    """`taskset` fails on a node that has none of the listed threads."""
    first = min(map(int, re.findall(r"\d+", str(line.value))), default=0)
    nodes = line.offers.processors.with_threads(first + 1)
    yield from line.needs("threads", f"a processor with more than {first} threads", nodes)


def type_limits(line: Line) -> Iterator[Limit]:
    guest, known = line.guest, line.offers.by_cpu
    case = (str(line.value), line.config.get("kvm"), guest.node, guest.running, line.exists)
    if case not in known:
        known[case] = tuple(_type_limits(line))
    return iter(known[case])


def _type_limits(line: Line) -> Iterator[Limit]:
    processors, name = line.offers.processors, cpu_type(line.guest)
    if (processors.all_equal and line.exists) or str(line.config.get("kvm")) == "0":
        return
    custom = line.offers.facilities.cpu_models.get(name)
    model = name if custom is None else str(custom.get("reported-model") or "kvm64")
    if model in ("host", "max"):
        yield from _host_limits(line, name if model == name else f"{name}, based on {model}")
    elif base := named_type(model):
        own = (custom or {}).get("flags"), properties(line.value).get("flags")
        changes = flag_changes(variant_flags(model), *own)
        added = processors.shown(flag for flag, on in changes.items() if on)
        kept = frozenset(flag for flag in base.flags if changes.get(flag, True))
        yield from _named_limits(line, name, CpuType(kept | added, base.vendor))
    elif processors.all_read:
        yield line.in_doubt("cpu-type", f"is {name}, and what that needs of a node is not known")
    else:
        yield line.unknown("cpu-type", f"is {name}, and the nodes' processors were not read")


def _named_limits(line: Line, name: str, wanted: CpuType) -> Iterator[Limit]:
    processors = line.offers.processors
    if wanted == CpuType():
        return
    if line.exists and line.guest.running:
        wanted = processors.as_proven_on(line.guest.node, wanted)
    elif line.exists:
        wanted = CpuType(processors.shown(wanted.flags), wanted.vendor)
    nodes = processors.running(wanted)
    if nodes is None:
        yield line.unknown("cpu-type", f"is {name}, and the nodes' processors were not read")
    else:
        yield from line.needs("cpu-type", f"a processor that can run {name}", nodes)


def _host_limits(line: Line, name: str) -> Iterator[Limit]:
    processors, everywhere = line.offers.processors, line.offers.facilities.everywhere
    alike = processors.taking_over_from(line.guest.node)
    if alike is None:
        what = f"is {name}, and the nodes' processors were not read"
        yield line.unknown("cpu-host", what, live_only=True)
        return
    if alike != everywhere:
        text = f"cpu is {name}, and the processor differs on {listing(sorted(everywhere - alike))}"
        yield Limit("cpu-host", text, moves_to=alike, live_only=True)
    if one_way := processors.newer_than(line.guest.node):
        text = f"cpu is {name}, and it could not come back from the newer {listing(one_way)}"
        both_ways = everywhere.difference(one_way)
        yield Limit("way-back", text, moves_to=both_ways, live_only=True)
    if lost := processors.microcode_lost_from(line.guest.node):
        flags = listing(sorted(frozenset().union(*lost.values())))
        text = f"cpu is {name}, and the microcode on {listing(lost)} lacks {flags}"
        yield Limit("cpu-host", text, risky=True)


def encryption_limits(line: Line) -> Iterator[Limit]:
    yield line.not_live("encrypts its memory")
    flag = "sev" if line.key == "amd-sev" else "tdx_host_platform"
    nodes = line.offers.processors.with_flag(flag)
    if nodes is None:
        yield line.unknown(
            "cpu-type", f"needs the CPU flag {flag}, and it is not known which nodes have it"
        )
    else:
        yield from line.needs("cpu-type", f"the CPU flag {flag}", nodes)
