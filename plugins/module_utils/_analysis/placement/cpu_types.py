"""What each named CPU type needs of a node, in the kernel's spelling of the flags."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

INTEL, AMD = "GenuineIntel", "AuthenticAMD"


@dataclass(frozen=True, slots=True)
class CpuType:
    flags: frozenset[str] = frozenset()
    vendor: str | None = None


def _generations(vendor: str | None, base: CpuType, *steps: str) -> dict[str, CpuType]:
    """Each step is a name, then the flags that it adds to the one before."""
    types, flags = {}, base.flags
    for name, *added in map(str.split, steps):
        flags = flags.union(added)
        types[name] = CpuType(flags, vendor)
    return types


_ANY = CpuType()
LEVELS = _generations(
    None,
    _ANY,
    "x86-64-v2 pni ssse3 sse4_1 sse4_2 popcnt",
    "x86-64-v2-AES aes",
    "x86-64-v3 avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "x86-64-v4 avx512f avx512bw avx512cd avx512dq avx512vl",
)
# Only QEMU has the full lists. These flags tell a generation from the one before.
_INTEL = _generations(
    INTEL,
    _ANY,
    "core2duo pni ssse3",
    "Conroe",
    "Penryn sse4_1",
    "Nehalem sse4_2 popcnt",
    "Westmere aes",
    "SandyBridge avx xsave",
    "IvyBridge f16c rdrand",
    "Haswell avx2 bmi1 bmi2 fma movbe",
    "Broadwell adx rdseed smap",
    "Skylake-Client xsavec",
    "Skylake-Server avx512f avx512bw avx512cd avx512dq avx512vl clwb",
    "Cascadelake avx512_vnni",
    "Icelake avx512vbmi gfni vaes",
    "SapphireRapids amx_tile avx512_bf16",
)
_AMD = _generations(
    AMD,
    LEVELS["x86-64-v3"],
    "EPYC adx sha_ni",
    "EPYC-Rome clwb rdpid wbnoinvd",
    "EPYC-Milan invpcid pku",
    "EPYC-Genoa avx512f avx512_bf16 gfni",
    "EPYC-Turin avx_vnni avx512_vp2intersect",
)
_TYPES: Mapping[str, CpuType] = {
    **dict.fromkeys(("kvm64", "kvm32", "qemu64", "qemu32"), _ANY),
    **LEVELS,
    **_INTEL,
    **_generations(INTEL, _INTEL["Cascadelake"], "Cooperlake avx512_bf16"),
    **_generations(INTEL, _INTEL["Skylake-Client"], "SierraForest avx_vnni gfni vaes"),
    **_generations(AMD, _ANY, "Opteron_G1", "Opteron_G2", "Opteron_G3 sse4a"),
    **_generations(AMD, LEVELS["x86-64-v2-AES"], "Opteron_G4 avx xop fma4", "Opteron_G5 fma tbm"),
    **_AMD,
}
# Microcode and the kernel switch these on and off, so one generation has nodes with and without.
_VARIANTS = {
    r"(Haswell|Broadwell|Skylake-\w+)(-IBRS)?|Cascadelake-Server(-v2)?|Icelake-\w+": "+hle;+rtm",
    r"(Cooperlake|SapphireRapids).*": "+hle;+rtm",
    r".*-IBRS": "+ibrs",
    r".*-IBPB": "+ibpb",
}
_KERNEL_NAMES = {"sse3": "pni", "spec_ctrl": "ibrs", "pclmuldq": "pclmulqdq"}


def named_type(name: str) -> CpuType | None:
    """A variant, such as Haswell-noTSX or EPYC-Rome-v2, counts as its generation."""
    while name and name not in _TYPES:
        name = name.rpartition("-")[0]
    return _TYPES.get(name)


def variant_flags(name: str) -> str:
    """What this very name needs beyond its generation, as a setting."""
    return ";".join(flags for names, flags in _VARIANTS.items() if re.fullmatch(names, name))


def flag_changes(*settings: str | None) -> dict[str, bool]:
    """Read settings such as "+aes;-pcid". A later one wins."""
    items = (item.strip() for setting in settings for item in (setting or "").split(";"))
    named = ((item[1:].replace("-", "_").replace(".", "_"), item[0]) for item in items if item)
    return {_KERNEL_NAMES.get(flag, flag): sign == "+" for flag, sign in named}
