"""One step of a rollout at work."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._analysis.rollout.gates import check_health
from ..._analysis.rollout.settings import RolloutOptions
from ..._analysis.rollout.wanted import final_crs, left_to_policy, with_full_scope
from ..._analysis.safeguards.scope import Scope, scope_of
from ..._analysis.tuning.tune import MOST_GUESTS_TUNED_UNASKED, Tuning, tune
from ..._model.cluster import Cluster
from ..._model.report import StepReport
from ..._operations.module.session import Session
from ..._policy.document import Policy
from .writer import RolloutWriter


@dataclass
class Step:
    writer: RolloutWriter
    settings: RolloutOptions
    report: StepReport

    @property
    def session(self) -> Session:
        return self.writer.session

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    def tell(self, text: str) -> None:
        self.report.notes.append(text)
        self.session.say(text)

    def conclude(self, summary: str) -> None:
        self.report.summary = summary

    def healthy_cluster(self, *gather: str) -> Cluster:
        cluster = self.writer.read("health", *gather)
        # A simulated cluster has resources that its HA manager has not heard of.
        if not self.writer.simulated:
            check_health(cluster, self.policy)
        return cluster

    def scope(self, cluster: Cluster) -> Scope:
        kept = self.writer.state.pilot
        guess = kept.guests if kept and kept.guessed else ()
        scope = scope_of(cluster, self.policy, self.settings.allow_restarts, guess)
        approved = self.settings.approved_pilot
        return scope if approved is None else replace(scope, pilot=approved & scope.movable)

    def in_the_end(self, cluster: Cluster) -> Cluster:
        """The cluster as step 7 would leave it, the balancer on."""
        crs = final_crs(cluster.crs, self.policy, self.writer.state.tuning, stays_off=False)
        return with_full_scope(cluster, self.scope(cluster), crs)

    def tunes(self) -> bool:
        if self.settings.tune is not None:
            return self.settings.tune
        return len(self.writer.cluster.guests) <= MOST_GUESTS_TUNED_UNASKED

    def tune(self, enrolled: Cluster) -> Tuning:
        return tune(
            self.in_the_end(enrolled),
            most_per_hour=self.policy.rollout.most_per_hour,
            fixed=left_to_policy(self.policy),
        )

    def keep_tuning(self, tuning: Tuning) -> None:
        kept = {"verdict": tuning.verdict, "reason": tuning.reason, "crs": dict(tuning.crs)}
        self.writer.save(replace(self.writer.state, tuning=kept))
