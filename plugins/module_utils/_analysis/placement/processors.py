"""Which nodes can run a CPU type, and between which a VM with the host's own can migrate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..._model.cluster import Cluster, Node
from ..._model.snapshot import split_list
from .cpu_types import AMD, INTEL, LEVELS, CpuType

# The kernel makes these up, so equal processors differ in them from one kernel to the next.
_KERNEL_MADE = frozenset(
    split_list(
        "ibpb_exit_to_user cpuid_fault invpcid_single pti constant_tsc nonstop_tsc tsc_known_freq"
        " tsc_reliable art rep_good nopl xtopology cpuid extd_apicid amd_dcm aperfmperf"
    )
)
_MICROCODE = frozenset({"ibrs", "ibpb", "stibp", "ssbd", "md_clear"})


@dataclass(frozen=True, slots=True)
class Processor:
    model: str | None
    vendor: str | None
    flags: frozenset[str]  # empty when they were not listed

    def takes_over_from(self, source: Processor) -> bool:
        if self.model == source.model and (self.model or self.flags == source.flags):
            return True
        same_vendor = self.vendor is not None and self.vendor == source.vendor
        return same_vendor and bool(source.flags) and self.flags >= source.flags


class Processors:
    """A node that is down cannot be asked, so it is taken to be like the others."""

    def __init__(self, cluster: Cluster) -> None:
        read = {name: _processor(node) for name, node in cluster.nodes.items()}
        self._known = {name: one for name, one in read.items() if one}
        self._silent = frozenset(read.keys() - self._known.keys())
        self._threads = {name: node.maxcpu for name, node in cluster.nodes.items()}
        self._shown = frozenset().union(*(one.flags for one in self._known.values()))
        self.fewest_threads = min(filter(None, self._threads.values()), default=None)
        self.all_read = bool(self._known) and all(cluster.nodes[n].offline for n in self._silent)
        self.all_equal = self.all_read and len(set(self._known.values())) == 1
        self._flags_read = self.all_read and all(one.flags for one in self._known.values())

    def with_threads(self, threads: int) -> frozenset[str]:
        return frozenset(name for name, has in self._threads.items() if not has or has >= threads)

    def with_flag(self, flag: str) -> frozenset[str] | None:
        """None when it cannot be told, which includes a flag that no node shows."""
        return self.running(CpuType(frozenset([flag]))) if flag in self._shown else None

    def running(self, wanted: CpuType) -> frozenset[str] | None:
        if not self._flags_read:
            return None
        return self._silent.union(
            name
            for name, one in self._known.items()
            if one.flags >= wanted.flags and wanted.vendor in (None, one.vendor or wanted.vendor)
        )

    def shown(self, flags: Iterable[str]) -> frozenset[str]:
        """QEMU knows flags that the kernel never lists."""
        return self._shown.intersection(flags)

    def as_proven_on(self, node: str, wanted: CpuType) -> CpuType:
        """A VM that runs on a node needs nothing that this node lacks."""
        own = self._known.get(node)
        if own is None:
            return wanted
        return CpuType(
            wanted.flags & own.flags, wanted.vendor if wanted.vendor == own.vendor else None
        )

    def taking_over_from(self, node: str) -> frozenset[str] | None:
        if not self.all_read or node not in self._known:
            return None
        source = self._known[node]
        return self._silent.union(
            n for n, one in self._known.items() if one.takes_over_from(source)
        )

    def newer_than(self, node: str) -> list[str]:
        """The nodes that take a VM over from this one, but not the other way round."""
        own, others = self._known[node], sorted(self._known.items())
        return [n for n, one in others if one.takes_over_from(own) and not own.takes_over_from(one)]

    def microcode_lost_from(self, node: str) -> dict[str, frozenset[str]]:
        """By node of the same model: the flags that a VM from `node` would miss there."""
        source = self._known[node]
        return {
            name: lost
            for name, one in sorted(self._known.items())
            if one.model == source.model and one.flags
            if (lost := source.flags & _MICROCODE - one.flags)
        }

    def best_common_type(self) -> str | None:
        """The highest of the generic levels that every node can run."""
        every = self._silent.union(self._known)
        return next(
            (name for name in reversed(LEVELS) if self.running(LEVELS[name]) == every), None
        )


def _processor(node: Node) -> Processor | None:
    info = node.cpuinfo or {}
    model, flags = info.get("model"), frozenset(split_list(info.get("flags"))) - _KERNEL_MADE
    if not model and not flags:
        return None
    # Older releases name no vendor.
    vendor = info.get("vendor") or (INTEL if "vmx" in flags else AMD if "svm" in flags else None)
    return Processor(model and str(model), vendor, flags)
