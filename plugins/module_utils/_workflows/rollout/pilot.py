"""Step 2 chooses the pilot, so that people can read it before step 5 frees it."""

from __future__ import annotations

from dataclasses import replace

from ..._analysis.rollout.wanted import reason_to_stay_off, tunes_margin
from ..._analysis.safeguards.pilot import PilotPlanner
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
        )
        pilot = planner.plan(scope.pilot if policy.rollout.pilot else None)
    writer.save(replace(writer.state, pilot=pilot))


def tell_pilot(step: Step) -> None:
    pilot = step.writer.state.pilot
    for note in pilot.notes if pilot else ():
        step.tell(note)


def scope_for_pilot(step: Step, cluster: Cluster) -> Scope:
    """Choose again if the state is lost, the policy names others, or one of them may not move."""
    kept, scope = step.writer.state.pilot, step.scope(cluster)
    stands = kept and kept.guests == scope.pilot and kept.guessed != bool(step.policy.rollout.pilot)
    if stands or step.settings.approved_pilot is not None:
        return scope
    if step.tunes():
        cluster = step.writer.read("details", "history")
    choose_pilot(step, cluster)
    tell_pilot(step)
    return step.scope(cluster)
