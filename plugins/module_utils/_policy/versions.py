"""Which Proxmox VE release each write needs. Any node can become master, so all must have it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._model.cluster import Cluster, Version
from .._model.config import AUTO_REBALANCE, MODE, TUNING_KEYS
from .._model.errors import RefusedError
from .._model.phrases import listing
from .writes import OptionsWrite, ResourceWrite, RuleWrite, Write

RULES: Version = (9, 0)
BALANCER: Version = (9, 2)
NEGATIVE_NODE_RULES: Version = (9, 2, 6)
BALANCER_KEYS = (AUTO_REBALANCE, *TUNING_KEYS)


def older_nodes(cluster: Cluster, version: Version) -> list[str]:
    """Those known to be older. One that is down cannot tell, and must not block a repair."""
    return sorted(n.name for n in cluster.nodes.values() if n.version and n.version < version)


def check_versions(have: Cluster, writes: Iterable[Write]) -> None:
    writes = list(writes)
    needs: dict[tuple[str, Version], list[str]] = {}
    for write in writes:
        for need in _needs(write):
            needs.setdefault(need, []).append(write.name)
    problems = [
        f"{what} ({listing(dict.fromkeys(names))}) needs Proxmox VE {_dotted(version)} on every"
        f" node, but {listing(f'{n} runs {_dotted(have.nodes[n].version or ())}' for n in older)}."
        " Upgrade, or leave that out: the rest can be applied without it."
        for (what, version), names in needs.items()
        if (older := older_nodes(have, version))
    ]
    problems += _unmigrated_groups(have, writes)
    if problems:
        raise RefusedError("\n".join(problems), problems=problems)


def _needs(write: Write) -> Iterator[tuple[str, Version]]:
    if isinstance(write, OptionsWrite):
        changed = dict(write.crs.stored.items() - write.crs_before.stored.items())
        if changed.get(MODE) == "dynamic":
            yield "Dynamic mode", BALANCER
        switches_off = write.crs == write.crs_before.switched_off()
        if changed.keys() & BALANCER_KEYS and not switches_off:
            yield "The load balancer", BALANCER
    elif isinstance(write, ResourceWrite) and write.after:
        for field, version in (("auto_rebalance", BALANCER), ("failback", RULES)):
            if getattr(write.after, field) not in (None, getattr(write.before, field, None)):
                yield f"`{field}`", version
    elif isinstance(write, RuleWrite) and write.after:
        if write.after.is_node_rule and write.after.affinity == "negative":
            yield "Negative node affinity", NEGATIVE_NODE_RULES
        else:
            yield "An HA rule", RULES


def _unmigrated_groups(have: Cluster, writes: Iterable[Write]) -> Iterator[str]:
    groups = sorted({resource.group for resource in have.resources.values() if resource.group})
    rules = dict.fromkeys(write.name for write in writes if isinstance(write, RuleWrite))
    if groups and rules:
        yield (
            f"No rule ({listing(rules)}) can be written while the HA groups ({listing(groups)})"
            " have not been migrated to rules. Proxmox migrates them by itself, within minutes of"
            " every node being online on Proxmox VE 9.0 or later."
        )


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
