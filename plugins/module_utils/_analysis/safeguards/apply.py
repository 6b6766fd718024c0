"""What the playbook `apply` holds back: it runs unattended, and others own the balancer too."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from ..._model.cluster import BALANCER_RELEASE, Cluster
from ..._model.config import AUTO_REBALANCE, Rule
from ..._model.drained import drained_nodes, kept_shut_down, with_shutdowns_kept
from ..._model.notes import Pause, Rollout, Stop
from ..._model.rules import effective_rules
from ..._policy.desired import desired_state
from ..._policy.document import Policy
from ..._policy.versions import older_nodes
from ..placement.confinement import confined, needing_a_look, newly_managed
from ..placement.mobility import mobility
from .pins import lasting_pins, unpinned, with_noted_pins, with_pins
from .scope import scope_of

Detailer = Callable[[Cluster, Collection[str]], Cluster]  # adds what decides these guests' mobility


@dataclass(frozen=True)
class Held:
    """A difference from the policy that stays."""

    text: str
    drift: bool  # false where our own notes account for it


@dataclass
class ApplyPlan:
    want: Cluster
    held: list[Held] = field(default_factory=list)
    confining: list[Rule] = field(default_factory=list)
    pinned: dict[str, str] = field(default_factory=dict)  # sid: why
    unsure: dict[str, str] = field(default_factory=dict)  # sid: why its needs are not known


def plan_apply(
    have: Cluster, policy: Policy, detailed: Detailer, *, prune: bool, balancer_on: bool
) -> ApplyPlan:
    result = ApplyPlan(desired_state(have, policy, prune=prune))
    _hold_switch(result, have, balancer_on)
    _hold_pins(result, have, balancer_on)
    _hold_shutdowns(result, have)
    want = result.want
    # Whom the change hands to the balancer.
    exposed = unpinned(want)
    if have.crs.balancing or not want.crs.balancing:
        exposed -= unpinned(have)
    subjects = exposed | needing_a_look(have, want)
    if subjects:
        rules = effective_rules(want)
        have = detailed(have, subjects.union(*map(rules.partners, subjects)))
        result.want, result.confining = confined(have, want, policy)
        _pin(result, have, policy, exposed)
        result.unsure = {
            sid: next(limit.text for limit in one.limits if limit.unknown)
            for sid, one in mobility(have).items()
            if one.kind == "unknown" and sid in subjects
        }
    return result


def _hold_switch(result: ApplyPlan, have: Cluster, balancer_on: bool) -> None:
    want, pause = result.want, have.notes.get(Pause)
    if rollout := have.notes.get(Rollout):
        if want.crs != have.crs:
            text = f"crs is left to the rollout, which is at step {rollout.step}."
            result.held.append(Held(text, drift=False))
        result.want = replace(want, crs=have.crs)
        return
    if balancer_on:
        result.want = want = replace(want, notes=want.notes.drop(Stop))
    switch_goes_on = want.crs.auto_rebalance and not have.crs.auto_rebalance
    # A switch that stood on in basic mode would come to life with the mode.
    wakes = want.crs.balancing and not have.crs.balancing
    if not (switch_goes_on or wakes) or (balancer_on and not pause):
        return
    off = have.crs.stored.get(AUTO_REBALANCE) if switch_goes_on else False
    result.want = replace(want, crs=want.crs.updated({AUTO_REBALANCE: off}))
    if pause:
        text = f"The balancer stays paused until {pause.owner} ends its pause, or `recover` does."
    else:
        why = "an emergency stop stands" if have.notes.get(Stop) else "it may be off on purpose"
        text = (
            f"The balancer stays off, though the policy has it on: {why}."
            " Run with evenkeel_balancer_on=true to switch it on."
        )
    result.held.append(Held(text, drift=pause is None))


def _hold_pins(result: ApplyPlan, have: Cluster, balancer_on: bool) -> None:
    rollout, resources = have.notes.get(Rollout), result.want.resources
    if balancer_on and not rollout:
        return
    kept = {
        sid: replace(resources[sid], auto_rebalance=False)
        for sid, resource in have.resources.items()
        if resource.pinned and sid in resources and not resources[sid].pinned
    }
    result.want = replace(result.want, resources={**resources, **kept})
    ours = kept.keys() if rollout else kept.keys() & lasting_pins(have)
    remedy = "The rollout decides." if rollout else "Run with evenkeel_balancer_on=true to lift it."
    for sids, drift in ((ours, False), (kept.keys() - ours, True)):
        if sids:
            guests = have.labels(sids)
            text = f"The pin on {guests} stays, though the policy has none. {remedy}"
            result.held.append(Held(text, drift))


def _hold_shutdowns(result: ApplyPlan, have: Cluster) -> None:
    for node in sorted(drained_nodes(have)):
        if kept := kept_shut_down(have, result.want, node):
            text = f"{have.labels(kept)} stays shut down while {node} is drained."
            result.held.append(Held(text, drift=False))
    result.want = with_shutdowns_kept(have, result.want)


def _pin(result: ApplyPlan, have: Cluster, policy: Policy, exposed: Collection[str]) -> None:
    """Pin those whom a balancer move would harm, and those outside a rollout's scope."""
    want, rollout = result.want, have.notes.get(Rollout)
    in_use = want.crs.balancing or rollout or have.notes.get(Pause)
    if not exposed or not in_use or older_nodes(have, BALANCER_RELEASE):
        return
    # A container is exposed only where the policy says so, and then its restart is meant.
    scope = scope_of(replace(have, resources=want.resources, rules=want.rules), policy, True)
    result.pinned = {sid: why for sid, why in scope.excluded.items() if sid in exposed}
    want = with_pins(want, result.pinned)
    if rollout and not rollout.at_full_scope:
        pilot = scope.pilot if policy.rollout.pilot else frozenset()
        waiting = (newly_managed(have, want) & unpinned(want)) - pilot
        result.pinned |= dict.fromkeys(sorted(waiting), "it is outside the rollout's pilot")
        want = with_noted_pins(with_pins(want, waiting), waiting)
    result.want = want
