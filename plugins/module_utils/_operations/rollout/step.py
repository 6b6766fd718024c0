"""One step of a rollout at work."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._analysis.rollout.account import Account
from ..._analysis.rollout.gates import check_health
from ..._analysis.rollout.scope import Scope, scope_of
from ..._analysis.rollout.settings import MOST_GUESTS_TUNED_UNASKED, Settings
from ..._analysis.rollout.stages import at_full_scope, final_crs
from ..._analysis.tuning import Tuning, tune
from ..._model.cluster import Cluster
from ..._policy.document import Policy
from ..session import Session
from .recorder import Recorder


@dataclass
class Step:
    recorder: Recorder
    settings: Settings
    account: Account

    @property
    def session(self) -> Session:
        return self.recorder.session

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    def tell(self, text: str) -> None:
        self.account.notes.append(text)
        self.session.say(text)

    def conclude(self, summary: str) -> None:
        self.account.summary = summary

    def healthy_cluster(self, *gather: str) -> Cluster:
        cluster = self.recorder.read("health", *gather)
        # An imagined cluster has resources that its HA manager has not heard of.
        if not self.recorder.imagined:
            check_health(cluster, self.policy)
        return cluster

    def scope(self, cluster: Cluster) -> Scope:
        return scope_of(cluster, self.policy, self.settings.allow_restarts)

    def in_the_end(self, cluster: Cluster) -> Cluster:
        """The cluster as step 7 would leave it, the balancer on."""
        crs = final_crs(cluster.crs, self.policy, self.recorder.state.tuning, stays_off=False)
        return at_full_scope(cluster, self.scope(cluster), crs)

    def tunes(self) -> bool:
        if self.settings.tune is not None:
            return self.settings.tune
        return len(self.recorder.cluster.guests) <= MOST_GUESTS_TUNED_UNASKED

    def tune(self, enrolled: Cluster) -> Tuning:
        return tune(self.in_the_end(enrolled))

    def keep_tuning(self, tuning: Tuning) -> None:
        kept = {"verdict": tuning.verdict, "reason": tuning.reason, "crs": dict(tuning.crs)}
        self.recorder.save(replace(self.recorder.state, tuning=kept))
