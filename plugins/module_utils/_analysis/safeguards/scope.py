"""Whom the balancer may move: in the pilot, and at full scope."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..._model.cluster import Cluster
from ..._model.id_ranges import unpack_ids
from ..._model.notes import Rollout
from ..._model.rules import EffectiveRules, effective_rules
from ..._policy.desired import declared_auto_rebalance
from ..._policy.document import Policy
from ..._policy.selectors import select
from ..placement.fit import Fit
from ..placement.reason import LASTING, Way
from .pins import lasting_pins, rollout_pins, sids_of

_FAILS_LATER = ("device-busy", "way-back")  # the first move works, and a later one may not


@dataclass(frozen=True)
class Scope:
    movable: frozenset[str]
    pilot: frozenset[str]
    excluded: Mapping[str, str]  # sid: why
    declared: Mapping[str, bool]  # the policy's own word on auto_rebalance


def scope_of(
    cluster: Cluster, policy: Policy, allow_restarts: bool, guess: Collection[str] = ()
) -> Scope:
    """`guess` is the pilot, unless the policy names one or one is under observation."""
    rules = effective_rules(cluster)
    declared = declared_auto_rebalance(cluster, policy)
    managed = cluster.ha_guests()
    fit = Fit(cluster, rules=rules)
    mobilities = fit.mobilities
    temporary, lasting = rollout_pins(cluster), lasting_pins(cluster)
    excluded = {}
    for sid in sorted(managed & mobilities.keys()):
        restart_allowed = allow_restarts and declared.get(sid) is True
        if declared.get(sid) is False:
            excluded[sid] = "the policy excludes it"
        elif why := _reason_to_stay(fit, sid, restart_allowed):
            excluded[sid] = why
        elif sid in lasting and cluster.resources[sid].pinned:
            excluded[sid] = "an earlier observation or step pinned it"
        elif cluster.resources[sid].pinned and sid not in temporary:
            excluded[sid] = "it has a pin that the rollout did not set"
    # The balancer takes a stopped partner along whatever its pin says, so the group needs one.
    holders = {rules.group(sid): sid for sid in reversed(excluded)}
    for group, sid in sorted(holders.items(), key=lambda pair: pair[1]):
        for partner in group & managed:
            excluded.setdefault(partner, f"it is kept together with {cluster.label(sid)}")
    movable = frozenset(managed & mobilities.keys() - excluded.keys())
    return Scope(movable, _pilot(cluster, policy, movable, rules, guess), excluded, declared)


def _reason_to_stay(fit: Fit, sid: str, restart_allowed: bool) -> str | None:
    """What passes, such as a backup's lock, is no reason for a lasting pin."""
    guest = fit.mobilities[sid]
    limits = [one for one in guest.limits if one.code in LASTING or one.code in _FAILS_LATER]
    if not limits:
        return None
    allowed = fit.rules.allowed(sid, fit.cluster.nodes)
    way: Way = "restart" if guest.restarts else "live"
    if (
        any(one.blocks or one.unknown or one.code in _FAILS_LATER for one in limits)
        or guest.copies_disks
        or (guest.restarts and not restart_allowed)
        or fit.meeting_needs(sid, allowed, way, LASTING) != allowed
    ):
        return "; ".join(one.text for one in limits)
    return None


def _pilot(
    cluster: Cluster,
    policy: Policy,
    movable: frozenset[str],
    rules: EffectiveRules,
    guess: Collection[str],
) -> frozenset[str]:
    note = cluster.notes.get(Rollout)
    if policy.rollout.pilot:
        chosen = set(select(cluster, policy.rollout.pilot))
    elif note and note.observing_since is not None:
        chosen = set(sids_of(cluster, unpack_ids(note.pilot)))
    else:
        chosen = set(guess)
    whole = {group for group in set(map(rules.group, chosen)) if group & movable <= chosen}
    return frozenset(sid for sid in chosen & movable if rules.group(sid) in whole)
