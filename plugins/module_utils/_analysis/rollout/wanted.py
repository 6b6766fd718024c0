"""The cluster as each step wants it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.config import (
    AUTO_REBALANCE,
    HOLD_DURATION,
    MARGIN,
    MODE,
    THRESHOLD,
    TUNING_KEYS,
    Crs,
    Rule,
    is_true,
)
from ..._model.notes import FIRST_WRITING_STEP, Pause, Rollout
from ..._policy.desired import desired_state
from ..._policy.document import CrsValue, Policy
from ..placement.confinement import confined
from ..safeguards.pins import unpinned, with_noted_pins, with_pins, without_pins
from ..safeguards.scope import Scope
from .ledger import changed_fields
from .progress import check_allowed_to_go_on, with_progress

# Proxmox's own threshold and margin, with a minute's patience instead of half a minute's.
CONSERVATIVE: Mapping[str, float] = {THRESHOLD: 30, MARGIN: 10, HOLD_DURATION: 6}

Tuned = Mapping[str, Any] | None  # verdict, reason and crs, as the state keeps them


@dataclass(frozen=True)
class Enrolment:
    want: Cluster
    pins: frozenset[str]  # those of its pins that the rollout adds
    confining: list[Rule]


def enrolment(cluster: Cluster, policy: Policy) -> Enrolment:
    """The policy's resources and rules, with every resource pinned and no pin lifted."""
    want = desired_state(cluster, replace(policy, crs={}, resets_crs=False))
    want, confining = confined(cluster, want, policy)
    want = with_pins(want, [sid for sid, resource in cluster.resources.items() if resource.pinned])
    ours = unpinned(want)
    return Enrolment(with_noted_pins(with_pins(want, ours), ours), ours, list(confining))


def with_new_rollout(cluster: Cluster, rollout_id: str, now: int) -> Cluster:
    note = cluster.notes.get(Rollout) or Rollout(FIRST_WRITING_STEP, now, id=rollout_id)
    return with_crs(replace(cluster, notes=cluster.notes.put(note)), cluster.crs.switched_off())


def with_crs(cluster: Cluster, crs: Crs) -> Cluster:
    """The note lists what we wrote, for a rollback whose state was saved before this write."""
    note = cluster.notes.get(Rollout) or Rollout()
    written = {key: crs.stored.get(key) for key in changed_fields(cluster.crs.stored, crs.stored)}
    return with_progress(replace(cluster, crs=crs), crs={**note.crs, **written})


def with_static_mode(cluster: Cluster) -> Cluster:
    return with_crs(cluster, cluster.crs.switched_off().updated({MODE: "static"}))


def with_balancer_off(cluster: Cluster) -> Cluster:
    """Off, with no pause left whose end would switch it on again."""
    off = with_crs(replace(cluster, notes=cluster.notes.drop(Pause)), cluster.crs.switched_off())
    return with_progress(off, balancer_on=False, observing_since=None)


def with_balancer_on(cluster: Cluster, crs: Crs) -> Cluster:
    """During a pause the switch is left to whoever ends it."""
    check_allowed_to_go_on(cluster)
    wanted = crs.switched_off() if cluster.notes.get(Pause) else crs
    return with_progress(with_crs(cluster, wanted), balancer_on=True)


def policy_asks_for_balancer(policy: Policy) -> bool:
    return is_true(policy.crs.get(AUTO_REBALANCE))


def policy_sets_thresholds(policy: Policy) -> bool:
    return all(policy.crs.get(key) is not None for key in CONSERVATIVE)


def left_to_policy(policy: Policy) -> Collection[str]:
    """The keys that tuning must work around. With all of them set, it only advises."""
    return () if policy_sets_thresholds(policy) else policy.crs.keys()


def tunes_margin(policy: Policy, tuned: Tuned) -> bool:
    return bool(tuned and tuned["verdict"] == "balance" and MARGIN not in policy.crs)


def pilot_crs(present: Crs, policy: Policy, tuned: Tuned, margin: float | None = None) -> Crs:
    """Each setting from the policy, else from tuning, else as stored, else a conservative one.

    `margin` takes the place of a tuned one.
    """
    settings: dict[str, CrsValue] = {
        key: value
        for key, value in CONSERVATIVE.items()
        # Below 1 it is a fraction from an early article, or an invitation to oscillate.
        if float(present.stored.get(key, 0)) < 1
    }
    if tuned and tuned["verdict"] == "balance":
        settings |= {key: value for key, value in tuned["crs"].items() if key in TUNING_KEYS}
        settings |= {} if margin is None else {MARGIN: margin}
    settings |= {key: value for key, value in policy.crs.items() if key in TUNING_KEYS}
    mode = "static" if policy.crs.get(MODE) == "static" else "dynamic"
    return present.updated({**settings, MODE: mode, AUTO_REBALANCE: True})


def final_crs(present: Crs, policy: Policy, tuned: Tuned, stays_off: bool) -> Crs:
    with_policy = present.updated(policy.crs)
    return with_policy.switched_off() if stays_off else pilot_crs(with_policy, policy, tuned)


def with_full_scope(cluster: Cluster, scope: Scope, crs: Crs) -> Cluster:
    want = without_pins(with_pins(cluster, scope.excluded), scope.movable, scope.declared)
    return replace(want, crs=crs)


def reason_to_stay_off(policy: Policy, scope: Scope, tuned: Tuned) -> str:
    if policy.crs.get(MODE) == "basic":
        return "the policy asks for basic mode, which has no balancer"
    if AUTO_REBALANCE in policy.crs and not policy_asks_for_balancer(policy):
        return "the policy sets auto_rebalance to false"
    if not scope.movable:
        return "no HA guest can be moved safely"
    if tuned and tuned["verdict"] == "leave_off" and not policy_asks_for_balancer(policy):
        return (
            f"tuning advises against it ({tuned['reason'].rstrip('.')}), and the policy does not"
            " set auto_rebalance: true"
        )
    return ""


def describe_crs(crs: Crs) -> str:
    return (
        f"{crs.mode} mode, threshold {crs.threshold:g} %, margin {crs.margin:g} %,"
        f" hold {crs.hold_duration} rounds"
    )
