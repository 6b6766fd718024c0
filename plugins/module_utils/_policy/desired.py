"""The cluster as a policy wants it. What the policy leaves out stays as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._model.cluster import BALANCER_RELEASE, Cluster
from .._model.config import Crs, Resource
from .._model.errors import RefusedError
from .._model.phrases import count
from .._model.power import present_state, why_ha_is_needed, why_unknown, worth_asking
from .comments import comment_fault
from .desired_rules import desired_rules
from .document import Policy
from .limits import MOST_RESOURCES
from .never_shutdown import never_shutdown
from .parse_crs import API_KEYS
from .plan import check_feasible
from .section import Mistakes
from .selectors import Finder
from .spread import with_spreads, zone_nodes
from .versions import BALANCER_KEYS, RULES, older_nodes

_DEFAULTS: Mapping[str, object] = {
    "failback": True,
    "auto_rebalance": True,
    "max_restart": 1,
    "max_relocate": 1,
    "comment": "",
}


@dataclass
class _Declared:
    """The entries of `resources`, later ones over earlier ones."""

    present: dict[str, dict[str, Any]] = field(default_factory=dict)  # sid: fields
    absent: set[str] = field(default_factory=set)
    undecided: set[str] = field(default_factory=set)


def desired_state(cluster: Cluster, policy: Policy, *, prune: bool = False) -> Cluster:
    mistakes, finder = Mistakes(policy.mistakes), Finder(cluster)
    declared = _declare(cluster, policy, finder, mistakes)
    resources = _resources(cluster, declared, prune and "resources" in policy.sections, mistakes)
    want = replace(cluster, crs=desired_crs(cluster, policy), resources=resources)
    rules = desired_rules(cluster, want, policy, finder, mistakes, declared.absent, prune)
    with mistakes.noted():
        zone_nodes(cluster, policy)
    with mistakes.noted():
        never_shutdown(cluster, policy)
    others = [one.selection for one in policy.spread] + [one.selection for one in policy.probes]
    for selection in filter(None, [*others, policy.rollout.pilot]):
        with mistakes.noted():
            finder.select(selection)
    mistakes.raise_any()
    want = with_spreads(replace(want, rules=rules), policy)
    check_feasible(cluster, want)
    return want


def declared_auto_rebalance(cluster: Cluster, policy: Policy) -> dict[str, bool]:
    """Where the policy itself says whether the balancer may move a guest."""
    return declared_values(cluster, policy, "auto_rebalance")


def declared_values(cluster: Cluster, policy: Policy, name: str) -> dict[str, Any]:
    """By sid, where the policy gives this field of a resource."""
    mistakes = Mistakes()
    present = _declare(cluster, policy, Finder(cluster), mistakes).present
    mistakes.raise_any()
    return {sid: fields[name] for sid, fields in present.items() if name in fields}


def guests_in_doubt(policy: Policy, prune: bool, cluster: Cluster) -> set[str]:
    """Those that the policy may mean, and of which the guest list says too little."""
    doubtful = worth_asking(cluster)
    if not doubtful:
        return doubtful
    declared = _declare(cluster, policy, Finder(cluster), Mistakes())
    changing = declared.present.keys() - cluster.resources.keys()
    if prune and "resources" in policy.sections:
        changing |= cluster.resources.keys() - declared.present.keys()
    sections = (policy.resources, policy.rules, policy.spread, policy.probes)
    selections = [entry.selection for one in sections for entry in one if entry.selection]
    kinds = {selector.kind for one in selections for selector in (*one.selectors, *one.exclude)}
    if kinds.isdisjoint(("name", "query")):
        return doubtful & changing
    return {sid for sid in doubtful if sid in changing or cluster.guests[sid].name is None}


def not_pruned(want: Cluster, policy: Policy) -> list[str]:
    """A warning for each resource that prune has spared for now."""
    needed = {sid: why for sid in want.resources if (why := why_ha_is_needed(want, sid))}
    if not needed or "resources" not in policy.sections:
        return []
    declared = _declare(want, policy, Finder(want), Mistakes())
    return [
        f"{want.label(sid)} is not pruned yet: {why}. Run again later."
        for sid, why in needed.items()
        if sid not in declared.present and sid not in declared.undecided
    ]


def desired_crs(cluster: Cluster, policy: Policy) -> Crs:
    have = Crs() if policy.resets_crs else cluster.crs
    asked = have.updated(policy.crs)
    differing = {api for key, api in API_KEYS.items() if getattr(asked, key) != getattr(have, key)}
    if not differing:
        return have
    # A default that is asked for is no reason to write, but goes along if the cluster knows it.
    skipped = {
        *have.stored,
        *(BALANCER_KEYS if older_nodes(cluster, BALANCER_RELEASE) else ()),
    } - differing
    return have.updated({key: value for key, value in policy.crs.items() if key not in skipped})


def _declare(cluster: Cluster, policy: Policy, finder: Finder, mistakes: Mistakes) -> _Declared:
    declared = _Declared()
    for entry in policy.resources:
        sids: list[str] = []
        with mistakes.noted():
            sids = finder.select(entry.selection, stored=True, gone=entry.absent)
        declared.undecided |= finder.undecided(entry.selection)
        if entry.absent:
            declared.absent.update(sids)
            for sid in sids:
                declared.present.pop(sid, None)
            continue
        declared.absent.difference_update(sids)
        for sid in sids:
            declared.present.setdefault(sid, {}).update(entry.fields)
        comment = str(entry.fields.get("comment", ""))
        stored = {getattr(cluster.resources.get(sid), "comment", None) for sid in sids}
        if stored != {comment} and (fault := comment_fault(comment, of_rule=False)):
            mistakes.add(f"{entry.place}.comment: {fault}".removeprefix("."))
    return declared


def _resources(
    cluster: Cluster, declared: _Declared, prune: bool, mistakes: Mistakes
) -> dict[str, Resource]:
    kept = {sid: one for sid, one in cluster.resources.items() if sid not in declared.absent}
    if prune and kept and not declared.present and not mistakes.found:
        raise RefusedError(
            f"`resources` selects no guest, so prune would take all {count(len(kept), 'resource')}"
            " out of HA. If you mean that, write an entry with `guests: all` and `state: absent`."
        )
    if prune:
        spared = declared.present.keys() | declared.undecided
        kept = {s: r for s, r in kept.items() if s in spared or why_ha_is_needed(cluster, s)}
    releases = (("auto_rebalance", BALANCER_RELEASE), ("failback", RULES))
    unknown_fields = [name for name, version in releases if older_nodes(cluster, version)]
    unseen: dict[str, list[str]] = {}
    for sid, fields in declared.present.items():
        if sid not in kept:
            kept[sid] = _enrolled(cluster, sid, fields, unknown_fields)
        elif sid not in declared.undecided:
            kept[sid] = _updated(kept[sid], fields)
        if sid not in cluster.resources and kept[sid].state is None:
            unseen.setdefault(why_unknown(cluster, cluster.guests[sid], "their"), []).append(sid)
    for why, sids in unseen.items():
        mistakes.add(
            f"Cannot enrol {cluster.labels(sids)} in the power state they have: it is unknown while"
            f" {why}. Run again when that is over, exclude them, or give `ha_state`."
        )
    if len(kept) > max(MOST_RESOURCES, len(cluster.resources)):
        mistakes.add(f"{len(kept):,} resources are more than the limit of {MOST_RESOURCES:,}.")
    return kept


def _enrolled(
    cluster: Cluster, sid: str, fields: Mapping[str, Any], unknown_fields: list[str]
) -> Resource:
    guest = cluster.guests[sid]
    safe: dict[str, Any] = {"state": present_state(guest)}
    if guest.is_container and "auto_rebalance" not in unknown_fields:
        safe["auto_rebalance"] = False
    given = {
        name: value
        for name, value in fields.items()
        if value != _DEFAULTS.get(name) or name not in ("comment", *unknown_fields)
    }
    return Resource(sid, **{**safe, **given})


def _updated(resource: Resource, fields: Mapping[str, Any]) -> Resource:
    changes: dict[str, Any] = {
        name: None if value == "" else value
        for name, value in fields.items()
        if value != in_effect(resource, name)
    }
    return replace(resource, **changes) if changes else resource


def in_effect(resource: Resource, name: str) -> object:
    """A field's value, with Proxmox's default filled in."""
    value = resource.requested if name == "state" else getattr(resource, name)
    return _DEFAULTS[name] if value is None else value
