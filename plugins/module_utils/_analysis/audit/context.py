"""What the audit's checks share, each part worked out once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..._model.cluster import Cluster
from ..._model.config import Rule
from ..._model.load import cluster_imbalance
from ..._model.rules import EffectiveRules, effective_rules
from ..._model.scheduler.forecast import MOST_MOVES, Forecast, forecast
from ..._policy.document import Policy
from ..capacity.failover import Loss, failover, with_ha_settled
from ..placement.limit import Limit
from ..placement.mobility import Mobilities, mobility
from ..placement.reason import Code

# The balancer is followed for as many moves as this many looks at a resource pay for.
_LOOKS = {"bruteforce": 100_000, "topsis": 15_000}
_FEWEST_MOVES = 3


@dataclass
class AuditContext:
    before: Cluster  # as it is
    cluster: Cluster  # with the policy applied; no guest has moved yet
    policy: Policy

    @cached_property
    def rules(self) -> EffectiveRules:
        return effective_rules(self.cluster)

    @cached_property
    def in_force(self) -> Sequence[Rule]:
        rules = sorted(self.cluster.rules.items())
        return [rule for name, rule in rules if rule.enabled and name not in self.rules.rejected]

    @cached_property
    def mobility(self) -> Mobilities:
        return mobility(self.cluster)

    def limits(self, code: Code) -> Iterator[tuple[str, Limit]]:
        """Each with its guest's sid."""
        for sid, ability in self.mobility.items():
            yield from ((sid, limit) for limit in ability.limits if limit.code == code)

    @cached_property
    def online(self) -> Sequence[str]:
        return sorted(name for name, node in self.cluster.nodes.items() if node.online)

    @cached_property
    def protected(self) -> frozenset[str]:
        """The guests that HA recovers when their node is lost."""
        return frozenset(
            sid
            for sid, resource in self.cluster.resources.items()
            if resource.requested in ("started", "stopped") and sid in self.mobility
        )

    @cached_property
    def started(self) -> frozenset[str]:
        resources = self.cluster.resources
        return frozenset(sid for sid in self.protected if resources[sid].requested == "started")

    @cached_property
    def settled(self) -> Cluster:
        return with_ha_settled(self.cluster)

    @cached_property
    def losses(self) -> Mapping[str, Loss]:
        return self.losses_of(self.settled)

    def losses_of(self, cluster: Cluster) -> Mapping[str, Loss]:
        return failover(cluster, self.policy.failover, self.mobility)

    @cached_property
    def balancing(self) -> Forecast | None:
        """None when a load is unknown."""
        known = cluster_imbalance(self.cluster) is not None
        return forecast(self.cluster, max_moves=self.most_moves) if known else None

    @property
    def most_moves(self) -> int:
        affordable = _LOOKS[self.cluster.crs.method] // max(1, len(self.started))
        return min(MOST_MOVES, max(_FEWEST_MOVES, affordable))

    def with_partners(self, sids: Iterable[str]) -> set[str]:
        return self.rules.with_partners(sids)

    def rules_of(self, sids: Iterable[str]) -> list[str]:
        """The rules in force that bind these guests or their keep-together partners."""
        bound = self.with_partners(sids)
        return sorted({name for sid in bound for name in self._naming.get(sid, ())})

    @cached_property
    def _naming(self) -> Mapping[str, Sequence[str]]:
        names = defaultdict(list)
        for rule in self.in_force:
            for sid in rule.resources:
                names[sid].append(rule.name)
        return names

    def preferred(self, sid: str) -> Sequence[str]:
        return self.rules.preferred(sid, self.online) if sid in self.rules.tables else self.online

    def pinned_by(self, sid: str) -> list[str]:
        """The started members of its keep-together group, itself included, that hold it."""
        return self._holders.get(self.rules.group(sid), [])

    @cached_property
    def _holders(self) -> Mapping[frozenset[str], list[str]]:
        pinned = {sid for sid in self.started if self.cluster.resources[sid].pinned}
        groups = set(map(self.rules.group, self.rules.with_partners(pinned)))
        return {group: sorted(group & pinned) for group in groups}

    def balancer_targets(self, sid: str) -> Sequence[str]:
        """Where the balancer could ever put it. Rivals move too, so they are no bar."""
        if sid not in self.started or self.pinned_by(sid):
            return ()
        preferred = self.preferred(sid)
        return preferred if len(preferred) > 1 else ()

    @cached_property
    def balanced(self) -> frozenset[str]:
        """The guests that the balancer could move, were it on."""
        return frozenset(sid for sid in self.started if self.balancer_targets(sid))
