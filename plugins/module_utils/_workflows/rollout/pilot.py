"""Step 2 chooses the pilot, so that people can read it before step 5 frees it."""

from __future__ import annotations

from dataclasses import replace

from ..._analysis.rollout.wanted import reason_to_stay_off, tunes_margin
from ..._analysis.safeguards.pilot import Pilot, PilotPlanner, never_guessed
from ..._analysis.safeguards.scope import Scope
from ..._model.cluster import Cluster
from ..._model.notes import PILOT
from .step import Step


def choose_pilot(step: Step, enrolled: Cluster) -> None:
    policy, writer, scope = step.policy, step.writer, step.scope(enrolled)
    if step.settings.approved_pilot is not None:
        return
    pilot = None
    if not reason_to_stay_off(policy, scope, writer.state.tuning):
        planner = PilotPlanner(
            step.in_the_end(enrolled),
            step.settings.observation(PILOT),
            policy.rollout.most_per_hour,
            tunes_margin(policy, writer.state.tuning),
            policy.spread,
        )
        pilot = planner.plan(scope.pilot if policy.rollout.pilot else None)
    writer.save(replace(writer.state, pilot=pilot))


def tell_pilot(step: Step) -> None:
    pilot = step.writer.state.pilot
    for note in pilot.notes if pilot else ():
        step.tell(note)


def scope_for_pilot(step: Step, cluster: Cluster) -> Scope:
    """Choose again if the state is lost, or what step 2 chose by has changed since."""
    kept, scope = step.writer.state.pilot, step.scope(cluster)
    if step.settings.approved_pilot is not None or (kept and _stands(step, cluster, kept, scope)):
        return scope
    if step.tunes():
        cluster = step.writer.read("details", "history")
    choose_pilot(step, cluster)
    tell_pilot(step)
    return step.scope(cluster)


def _stands(step: Step, cluster: Cluster, kept: Pilot, scope: Scope) -> bool:
    if kept.guessed and kept.guests & never_guessed(cluster, step.policy.spread):
        return False
    if kept.margin is not None and not tunes_margin(step.policy, step.writer.state.tuning):
        return False
    return (
        kept.guests == scope.pilot
        and kept.guessed != bool(step.policy.rollout.pilot)
        and kept.observation in (None, step.settings.observation(PILOT))
    )
