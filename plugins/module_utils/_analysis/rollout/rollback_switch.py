"""The switch and our notes during a rollback."""

from __future__ import annotations

from dataclasses import replace

from ..._model.cluster import Cluster, Guest
from ..._model.config import Resource
from ..._model.errors import RefusedError
from ..._model.notes import DRILLS, FIRST_WRITING_STEP, FinishedRollout, Pause, Pins, Rollout, Stop
from ..._model.power import present_state, why_unknown
from ..._model.scheduler.forecast import forecast
from ..._model.snapshot import parse_crs, parse_resource, parse_rule
from ..._policy.plan import check_moves, expected_moves
from ..safeguards.pins import lasting_pins, with_pins
from .progress import rollout_note, with_rollout_note
from .rollback_plan import reversal
from .state import State
from .wanted import with_balancer_off


def with_rollback_begun(cluster: Cluster) -> Cluster:
    note = rollout_note(cluster)
    if note is None:
        return replace(cluster, crs=cluster.crs.switched_off(), notes=cluster.notes.drop(Pause))
    return with_balancer_off(
        with_rollout_note(cluster, note, step=FIRST_WRITING_STEP, stays_off="")
    )


def without_our_notes(cluster: Cluster, balancer_on: bool) -> Cluster:
    notes = cluster.notes.drop(Rollout).drop(FinishedRollout).drop(Pins).drop(Pause)
    return replace(cluster, notes=notes.drop(Stop) if balancer_on else notes)


def check_baseline(state: State) -> None:
    if state.baseline is None:
        raise RefusedError(
            "There is no baseline to go back to: the output directory has no state.json of this"
            " cluster with one (after a new CA, set evenkeel_same_cluster=true)."
            " Give the rollout's first state as evenkeel_state, or its evenkeel_output_dir."
            " To switch the balancer off now, run with evenkeel_rollback=balancer, which needs"
            " no state. Nothing was changed."
        )


def check_can_return(cluster: Cluster, state: State) -> None:
    """For the drill, which must not get stuck at the baseline."""
    check_baseline(state)
    note = rollout_note(cluster)
    if note is None or note.step < DRILLS:
        raise RefusedError("The rollback drill needs a rollout that has passed step 7.")
    back = reversal(cluster, state.ledger, balancer_on=False).want
    back = forecast(back, balancer=False).after
    again = with_resources_of(back, cluster)
    check_moves(back, again, expected_moves(back, again), allow_restarts=False, max_moves=None)


def with_resources_of(cluster: Cluster, start: Cluster) -> Cluster:
    """The resources and rules of `start`; a guest started, stopped or pinned since stays so."""
    resources = {}
    for sid, resource in start.resources.items():
        guest = cluster.guests.get(sid)
        if guest and resource.managed:
            resource = _in_present_state(cluster, guest, resource)
        if guest or sid in cluster.resources:
            resources[sid] = resource
    restored = replace(cluster, resources=resources, rules=start.rules)
    return with_pins(restored, lasting_pins(restored) - lasting_pins(start))


def _in_present_state(cluster: Cluster, guest: Guest, resource: Resource) -> Resource:
    in_ha = cluster.under_ha(guest.sid)
    state = cluster.resources[guest.sid].requested if in_ha else present_state(guest)
    if state is None:
        raise RefusedError(
            f"{guest.label} cannot go back into HA: {why_unknown(cluster, guest)}. Run the"
            " rollout again when that is over."
        )
    same = (state == "started") == (resource.requested == "started")
    return resource if same else replace(resource, state=state)


def with_switch_of(cluster: Cluster, start: Cluster) -> Cluster:
    """The crs and the rollout's notes of `start`. What others have noted meanwhile stays."""
    notes = cluster.notes.drop(Rollout)
    if note := rollout_note(start):
        notes = notes.put(note)
    if notes.get(Stop):
        return replace(cluster, crs=start.crs.switched_off(), notes=notes)
    pause = start.notes.get(Pause)
    return replace(cluster, crs=start.crs, notes=notes.put(pause) if pause else notes)


def is_at_baseline(cluster: Cluster, state: State) -> bool:
    baseline = state.baseline or {}
    return (
        cluster.crs == parse_crs(baseline["crs"])
        and cluster.resources == {row["sid"]: parse_resource(row) for row in baseline["resources"]}
        and cluster.rules == {row["rule"]: parse_rule(row) for row in baseline["rules"]}
    )
