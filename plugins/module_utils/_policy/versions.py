"""Which Proxmox VE release each write needs. Any node can become master, so all must have it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import TypeVar

from .._model.cluster import BALANCER_RELEASE, Cluster, Version
from .._model.config import AUTO_REBALANCE, MODE, TUNING_KEYS, Resource
from .._model.errors import RefusedError
from .._model.notes import Pause
from .._model.phrases import dotted, listing
from .plan import frees
from .rule_order import tangles
from .writes import OptionsWrite, ResourceWrite, RuleWrite, Write

RULES: Version = (9, 0)
NEGATIVE_NODE_RULES: Version = (9, 2, 6)
BALANCER_KEYS = (AUTO_REBALANCE, *TUNING_KEYS)

T = TypeVar("T")


def older_nodes(cluster: Cluster, version: Version) -> list[str]:
    """Those known to be older. One that is down cannot tell, and must not block a repair."""
    return sorted(n.name for n in cluster.nodes.values() if n.version and n.version < version)


def check_versions(have: Cluster, writes: Sequence[Write]) -> None:
    if problems := version_problems(have, writes):
        remedy = "Upgrade, or leave that out."
        raise RefusedError("\n".join([*problems, remedy]), problems=problems)


def version_problems(have: Cluster, writes: Sequence[Write]) -> list[str]:
    needs: dict[tuple[str, Version], list[str]] = {}
    for write in writes:
        for need in _needs(write):
            needs.setdefault(need, []).append(write.name)
    problems = [
        f"{what} ({listing(dict.fromkeys(names))}) needs Proxmox VE {dotted(version)} on every"
        f" node, but {listing(f'{n} runs {dotted(have.nodes[n].version or ())}' for n in older)}."
        for (what, version), names in needs.items()
        if (older := older_nodes(have, version))
    ]
    return [*problems, *_unmigrated_groups(have, writes)]


def version_doubts(have: Cluster, writes: Iterable[Write]) -> list[str]:
    """A warning if the balancer's release is needed, and some node could not tell its own."""
    silent = [name for name, node in have.nodes.items() if node.version is None]
    needed = max((version for write in writes for _what, version in _needs(write)), default=())
    if not silent or needed < BALANCER_RELEASE:
        return []
    return [
        f"This change needs Proxmox VE {dotted(needed)} on every node, and the release of"
        f" {listing(silent)} could not be read. Check it before that node can become HA master."
    ]


def within_reach(have: Cluster, want: Cluster, writes: Sequence[Write]) -> Cluster:
    """`want` without what this cluster cannot do, and without what is unsafe in its absence.

    The crs option, a resource and a rule are each written as the policy says or not at all.
    """
    oldest = min((node.version for node in have.nodes.values() if node.version), default=None)
    has_groups = bool(_groups(have))
    beyond = [
        write
        for write in writes
        if (has_groups and isinstance(write, RuleWrite))
        or any(oldest and oldest < version for _what, version in _needs(write))
    ]
    sids = {write.name for write in beyond if isinstance(write, ResourceWrite)}
    names = {write.name for write in beyond if isinstance(write, RuleWrite)}
    changed = [write.name for write in writes if isinstance(write, RuleWrite)]
    # Rules that share guests stand or fall together, so none goes whose successor cannot come.
    for tangle in tangles(changed, have.rules, want.rules):
        coming = [want.rules[name] for name in tangle if name in want.rules]
        missing = {s for rule in coming for s in rule.resources & sids if s not in have.resources}
        if names.isdisjoint(tangle) and not missing:
            continue
        names.update(tangle)
        going = (have.rules[name] for name in tangle if name in have.rules)
        sids.update(s for rule in going for s in rule.resources if s not in want.resources)
        binding = (r for r in coming if r.enabled and (r.strict or not r.is_node_rule))
        members = {sid for rule in binding for sid in rule.resources}
        sids.update(s for s in members if _loosens(have.resources.get(s), want.resources.get(s)))
    wakes_balancer = want.crs.balancing and not have.crs.balancing and bool(sids or names)
    crs = want.crs
    if wakes_balancer or any(isinstance(write, OptionsWrite) for write in beyond):
        crs = have.crs if crs.auto_rebalance else have.crs.switched_off()
    return replace(
        want,
        crs=crs,
        resources=_except(want.resources, sids, have.resources),
        rules=_except(want.rules, names, have.rules),
    )


def _loosens(before: Resource | None, after: Resource | None) -> bool:
    """Whether HA would gain a say over a guest, and could take it where its rule forbids."""
    if after is None or not after.managed:
        return False
    return before is None or not before.managed or frees(before, after)


def _except(new: Mapping[str, T], names: Set[str], old: Mapping[str, T]) -> dict[str, T]:
    kept = {name: one for name, one in old.items() if name in names}
    return {**{name: one for name, one in new.items() if name not in names}, **kept}


def _needs(write: Write) -> Iterator[tuple[str, Version]]:
    if isinstance(write, OptionsWrite):
        changed = dict(write.crs.stored.items() - write.crs_before.stored.items())
        if changed.get(MODE) == "dynamic":
            yield "Dynamic mode", BALANCER_RELEASE
        switches_off = write.crs == write.crs_before.switched_off()
        resumes = write.notes_before.get(Pause) and write.crs.switched_off() == write.crs_before
        if changed.keys() & BALANCER_KEYS and not (switches_off or resumes):
            yield "The load balancer", BALANCER_RELEASE
    elif isinstance(write, ResourceWrite) and write.after:
        for field, version in (("auto_rebalance", BALANCER_RELEASE), ("failback", RULES)):
            if getattr(write.after, field) not in (None, getattr(write.before, field, None)):
                yield f"`{field}`", version
    elif isinstance(write, RuleWrite) and write.after:
        if write.after.is_node_rule and write.after.affinity == "negative":
            yield "Negative node affinity", NEGATIVE_NODE_RULES
        else:
            yield "An HA rule", RULES


def _groups(have: Cluster) -> list[str]:
    return sorted({resource.group for resource in have.resources.values() if resource.group})


def _unmigrated_groups(have: Cluster, writes: Iterable[Write]) -> Iterator[str]:
    groups = _groups(have)
    rules = dict.fromkeys(write.name for write in writes if isinstance(write, RuleWrite))
    if groups and rules:
        yield (
            f"No rule ({listing(rules)}) can be written while the HA groups ({listing(groups)})"
            " have not been migrated to rules. Proxmox migrates them by itself, within minutes of"
            " every node being online on Proxmox VE 9.0 or later."
        )
