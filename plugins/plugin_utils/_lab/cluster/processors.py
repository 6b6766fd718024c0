"""Which processors a VM can start on, and move between."""

from __future__ import annotations

import re

from ....module_utils._model.cluster import Row
from ....module_utils._model.config import is_true
from .guest_config import properties, threads
from .releases import in_full, kernel_of
from .world import Host, Machine, World

_INTEL, _AMD = "GenuineIntel", "AuthenticAMD"
_KERNEL_MADE = (
    "ibpb_exit_to_user cpuid_fault invpcid_single pti constant_tsc nonstop_tsc tsc_known_freq"
    " tsc_reliable art rep_good nopl xtopology cpuid extd_apicid amd_dcm aperfmperf"
)
_CHANGED_BY_NEW_KERNEL = ("ibpb_exit_to_user", "invpcid_single")
_V2 = "pni ssse3 sse4_1 sse4_2 popcnt"
_V3 = "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
_V4 = "avx512f avx512bw avx512cd avx512dq avx512vl"
# By vendor, oldest first. A type needs its own flags and those of the types before it.
_GENERATIONS: dict[str | None, dict[str, str]] = {
    None: {"x86-64-v2": _V2, "x86-64-v2-AES": "aes", "x86-64-v3": _V3, "x86-64-v4": _V4},
    _INTEL: {
        "Conroe": "pni ssse3",
        "Penryn": "sse4_1",
        "Nehalem": _V2,
        "Westmere": "aes",
        "SandyBridge": "avx xsave",
        "IvyBridge": "f16c",
        "Haswell": _V3,
        "Broadwell": "adx rdseed",
        "Skylake-Client": "xsavec",
        "Skylake-Server": _V4,
        "Cascadelake": "avx512_vnni",
        "Icelake": "avx512_vbmi2",
        "SapphireRapids": "amx_tile",
        "GraniteRapids": "amx_fp16",
    },
    _AMD: {
        "Opteron": "pni",
        "EPYC": f"{_V2} aes {_V3} sha_ni",
        "EPYC-Rome": "clwb",
        "EPYC-Milan": "invpcid pku",
        "EPYC-Genoa": _V4,
        "EPYC-Turin": "avx_vnni",
    },
}
_OF_VARIANTS = (
    (r"(Haswell|Broadwell|Skylake-Client|Skylake-Server)(-IBRS)?", "rtm"),
    (r"Cascadelake-Server(-v2)?|Icelake-Server|SapphireRapids.*", "rtm"),
    (r".+-IBRS", "ibrs"),
    (r".+-IBPB", "ibpb"),
)
# QEMU's names for flags that Linux spells otherwise, and those that Linux does not show.
_SPELLINGS = {"spec_ctrl": "ibrs", "amd_ssbd": "ssbd", "sse3": "pni"}
_NOT_SHOWN = re.compile(r"(hv|kvm)_.*|virt_ssbd|amd_no_ssb|nested_virt")


def cpuinfo(host: Host) -> Row:
    """A new kernel brings some flags and drops others, on the same processor."""
    info = host.spec.cpuinfo or {}
    if host.kernel == kernel_of(in_full(host.spec.version or ())):
        return info
    flags = str(info.get("flags", "")).split()
    kept = [flag for flag in flags if flag not in _CHANGED_BY_NEW_KERNEL]
    return {**info, "flags": " ".join(kept + [f for f in _CHANGED_BY_NEW_KERNEL if f not in flags])}


def fault(world: World, guest: Machine, host: Host, *, live: bool) -> str | None:
    if guest.spec.is_container:
        return None
    # What it lacks on the node where the snapshot saw it run is a gap in the snapshot.
    proven = world.hosts[guest.spec.node] if guest.spec.has_process else None
    if host is not proven and threads(guest.config) > host.maxcpu:
        return f"MAX {host.maxcpu:.0f} vcpus allowed per VM on this node"
    listed = map(int, re.findall(r"\d+", str(guest.config.get("affinity", 0))))
    if host is not proven and min(listed, default=0) >= host.maxcpu:
        return "taskset: failed to set the affinity: Invalid argument"
    if not is_true(guest.config.get("kvm", 1)):
        return None
    name, switches = _cpu_type(world, guest)
    if name in ("host", "max"):
        moves = not live or _can_follow(world.hosts[guest.node], host)
        return None if moves else "resume failed: the target's processor differs"
    vendor, needed = _needs(name, switches)
    if proven:
        needed &= _flags(proven)
    if vendor not in (None, _vendor(host), proven and _other_vendor(proven)):
        return f"Host doesn't support requested features: {name} needs {vendor}"
    if lacking := needed - _flags(host):
        return f"Host doesn't support requested features: {' '.join(sorted(lacking))}"
    return None


def _cpu_type(world: World, guest: Machine) -> tuple[str, list[str]]:
    line = properties(guest.config.get("cpu", ""))
    name, flags = line.get("cputype") or line.get("") or "kvm64", line.get("flags", "")
    for model in world.origin.cpu_models or ():
        if name == f"custom-{model['cputype'].removeprefix('custom-')}":
            name, flags = model.get("reported-model", "kvm64"), f"{model.get('flags', '')};{flags}"
    return name, [switch for switch in flags.split(";") if switch]


def _needs(name: str, switches: list[str]) -> tuple[str | None, set[str]]:
    vendor, needed = None, set[str]()
    for maker, types in _GENERATIONS.items():
        so_far: set[str] = set()
        for known, flags in types.items():
            so_far.update(flags.split())
            if name.startswith(known):
                vendor, needed = maker, set(so_far)
    needed.update(flag for names, flag in _OF_VARIANTS if re.fullmatch(names, name))
    for switch in switches:
        flag = re.sub(r"[-.]", "_", switch[1:])
        flag = _SPELLINGS.get(flag, flag)
        needed = needed | {flag} if switch.startswith("+") else needed - {flag}
    return vendor, {flag for flag in needed if not _NOT_SHOWN.fullmatch(flag)}


def _can_follow(source: Host, target: Host) -> bool:
    if cpuinfo(source).get("model") == cpuinfo(target).get("model"):
        return True
    hardware = _flags(source).difference(_KERNEL_MADE.split())
    return _vendor(source) == _vendor(target) and hardware <= _flags(target)


def _flags(host: Host) -> set[str]:
    return set(str(cpuinfo(host).get("flags", "")).split())


def _vendor(host: Host) -> str:
    info = cpuinfo(host)
    return str(info.get("vendor") or (_AMD if re.search("AMD|EPYC", info["model"]) else _INTEL))


def _other_vendor(host: Host) -> str:
    return _INTEL if _vendor(host) == _AMD else _AMD
