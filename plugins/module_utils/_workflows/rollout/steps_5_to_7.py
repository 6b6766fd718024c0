"""Steps 5 to 7: the balancer's scope grows from a pilot to every guest that can move."""

from __future__ import annotations

from collections.abc import Collection

from ..._analysis.rollout.gates import catching_up, check_only_in_scope
from ..._analysis.rollout.progress import note_of, with_progress
from ..._analysis.rollout.wanted import (
    describe_crs,
    final_crs,
    pilot_crs,
    policy_sets_thresholds,
    reason_to_stay_off,
    with_balancer_off,
    with_balancer_on,
    with_crs,
)
from ..._analysis.safeguards.pins import (
    rollout_pins,
    unpinned,
    with_lasting_pins,
    with_noted_pins,
    with_pins,
    without_pins,
    without_stale_pins,
)
from ..._analysis.safeguards.scope import Scope
from ..._model.cluster import Cluster
from ..._model.errors import RefusedError
from ..._model.id_ranges import pack_ids
from ..._model.notes import DRILLS, EXCLUSIONS, FULL_SCOPE, PILOT
from ..._model.phrases import count
from ..._operations.read.lists import cluster_time
from ..._policy.selectors import vmid_of
from .observation import check_probes, conclude_observation
from .pilot import scope_for_pilot
from .step import Step


def pilot(step: Step) -> None:
    writer = step.writer
    if note_of(writer.cluster).observing_since is None:
        cluster = step.healthy_cluster("details")
        scope = step.scope(cluster)
        if why := reason_to_stay_off(step.policy, scope, writer.state.tuning):
            writer.write(lambda c: with_progress(c, step=EXCLUSIONS, stays_off=why))
            step.conclude(f"There is no pilot, and the balancer stays off: {why}.")
            return
        check_probes(step, cluster)
        scope = scope_for_pilot(step, cluster)
        _start_pilot(step, scope)
    else:
        scope = step.scope(writer.read("details"))
        # Whoever has been enrolled by hand since the last run is free to move until now.
        _pin_all_but(step, scope.pilot)
    conclude_observation(step, PILOT, scope.pilot)


def exclusions(step: Step) -> None:
    cluster = step.healthy_cluster("details")
    scope = step.scope(cluster)
    _exclude(step, scope)
    step.writer.write(lambda c: with_progress(c, step=FULL_SCOPE))
    reasons = [(cluster.label(sid), why) for sid, why in sorted(scope.excluded.items())]
    step.report.table("Pinned permanently", ["Guest", "Why"], reasons)
    step.conclude(
        f"{count(len(reasons), 'guest')} pinned permanently: {cluster.labels(scope.excluded)}."
        if reasons
        else "No guest needs a permanent pin."
    )


def full_scope(step: Step) -> None:
    writer = step.writer
    note = note_of(writer.cluster)
    if note.observing_since is None:
        retune = step.tunes() and not note.stays_off and not policy_sets_thresholds(step.policy)
        cluster = step.healthy_cluster("details", *(["history"] if retune else []))
        # The pilot may have evened the load; that is no reason to go back on it.
        # On a simulated cluster there is nothing new to learn.
        if retune and not writer.simulated and (tuning := step.tune(cluster)).verdict == "balance":
            step.keep_tuning(tuning)
        scope = step.scope(cluster)
        why = note.stays_off or reason_to_stay_off(step.policy, scope, None)
        if why:
            _end_switched_off(step, scope, why)
            return
        check_probes(step, cluster)
        _start_full_scope(step, scope)
    else:
        _release_the_rest(step)
    conclude_observation(step, FULL_SCOPE, None)


def _start_pilot(step: Step, scope: Scope) -> None:
    writer = step.writer
    _pin_all_but(step, scope.pilot)
    _release(step, scope, scope.pilot)
    now = cluster_time(step.session)

    def switch_on(cluster: Cluster) -> Cluster:
        check_only_in_scope(cluster, scope.pilot)
        margin = writer.state.pilot.margin if writer.state.pilot else None
        crs = pilot_crs(cluster.crs, step.policy, writer.state.tuning, margin)
        on = with_balancer_on(cluster, crs)
        return with_progress(on, observing_since=now, pilot=pack_ids(map(vmid_of, scope.pilot)))

    writer.write(switch_on)
    cluster = _observing(step, now)
    whom = f"the pilot alone: {cluster.labels(scope.pilot)}"
    if not scope.pilot:
        whom = "nobody, since no guest of the pilot may move; this pilot can prove nothing"
    step.tell(f"The balancer is on ({describe_crs(cluster.crs)}) for {whom}.")


def _start_full_scope(step: Step, scope: Scope) -> None:
    writer = step.writer
    _exclude(step, scope)
    expected = catching_up(step.in_the_end(writer.cluster))
    now = cluster_time(step.session)

    def switch_on(cluster: Cluster) -> Cluster:
        check_only_in_scope(cluster, scope.movable)
        crs = final_crs(cluster.crs, step.policy, writer.state.tuning, stays_off=False)
        return with_progress(with_balancer_on(cluster, crs), catching_up=expected)

    writer.write(switch_on)
    _release(step, scope, scope.movable)
    _release_the_rest(step)
    cluster = _observing(step, now)
    step.tell(
        f"The balancer is on ({describe_crs(cluster.crs)}) for"
        f" {count(len(unpinned(cluster)), 'guest')}."
    )


def _observing(step: Step, since: int) -> Cluster:
    """Moves count from before the scope grew, and the period's length from after."""
    now = cluster_time(step.session)
    return step.writer.write(lambda c: with_progress(c, observing_since=since, widened=now))


def _end_switched_off(step: Step, scope: Scope, why: str) -> None:
    writer = step.writer
    _exclude(step, scope)
    writer.write(
        lambda c: with_crs(
            with_balancer_off(c), final_crs(c.crs, step.policy, None, stays_off=True)
        )
    )
    _release(step, scope, scope.movable)
    _release_the_rest(step)
    writer.write(lambda c: with_progress(c, step=DRILLS, stays_off=why))
    step.conclude(f"The temporary pins are lifted, and the balancer stays off: {why}.")


def _pin_all_but(step: Step, free: Collection[str]) -> None:
    loose = unpinned(step.writer.cluster).difference(free)
    observing = note_of(step.writer.cluster).observing_since is not None
    if loose:
        write = step.writer.protect if observing else step.writer.write
        write(lambda c: with_noted_pins(c, loose))
        write(lambda c: with_pins(c, loose))


def _exclude(step: Step, scope: Scope) -> None:
    # A pin that the policy declares is the policy's to lift, so it is not noted as ours.
    declared = {sid for sid, movable in scope.declared.items() if not movable}
    step.writer.write(lambda c: with_lasting_pins(c, scope.excluded.keys() - declared))
    cluster = step.writer.write(
        lambda c: without_stale_pins(with_pins(c, scope.excluded), declared)
    )
    if loose := unpinned(cluster).intersection(scope.excluded):
        raise RefusedError(
            f"{cluster.labels(loose)} should be pinned and is not: somebody else is editing"
            " HA resources. Run the rollout again when they are done."
        )


def _release_the_rest(step: Step) -> None:
    """`apply` may have enrolled and pinned a guest since the scope was read."""
    if rollout_pins(step.writer.cluster):
        scope = step.scope(step.writer.read("details"))
        _exclude(step, scope)
        _release(step, scope, scope.movable)


def _release(step: Step, scope: Scope, sids: Collection[str]) -> None:
    writer = step.writer
    ours = rollout_pins(writer.cluster).intersection(sids)
    strangers = {sid for sid in ours if not writer.state.ledger.knows(writer.cluster, sid)}
    if strangers:
        step.tell(
            f"{writer.cluster.labels(strangers)} had another name when the rollout pinned"
            " it, so the pin may not be ours, and it stays."
        )
    if ours:
        writer.write(lambda c: without_pins(c, ours - strangers, scope.declared))
        writer.write(lambda c: without_stale_pins(c, strangers))
