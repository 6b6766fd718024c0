"""For one guest: why not each other node, what the balancer would do, and where it fails over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..._model.cluster import Cluster
from ..._model.phrases import listing
from ..._model.scheduler.forecast import forecast
from ..._policy.document import FailoverSettings
from ..capacity.failover import Loss, loss_of, with_ha_settled
from ..placement.fit import Fit
from ..placement.reason import NODE, RULES, Reason, Verdict, clauses
from .explain_balancer import BalancerAnswer, explain_balancer


@dataclass(frozen=True)
class FailoverAnswer:
    source: str  # the node that fails
    target: str | None
    runs: bool | None
    reason: str
    text: str


@dataclass(frozen=True)
class Explanation:
    sid: str
    node: str
    verdicts: Mapping[str, Verdict]  # by node
    balancer: BalancerAnswer
    failover: FailoverAnswer

    def as_dict(self) -> dict[str, Any]:
        verdicts = self.verdicts
        return {
            "sid": self.sid,
            "node": self.node,
            "nodes": {name: [r.as_dict() for r in one.reasons] for name, one in verdicts.items()},
            "unknown": [reason.as_dict() for one in verdicts.values() for reason in one.unknown],
            "balancer": asdict(self.balancer),
            "failover": asdict(self.failover),
        }


def explain(cluster: Cluster, sid: str, settings: FailoverSettings | None = None) -> Explanation:
    fit = Fit(cluster, settings)
    verdicts = {node: _verdict(fit, sid, node) for node in sorted(cluster.nodes)}
    failover = _failover(fit, sid, settings)
    return Explanation(
        sid, cluster.guests[sid].node, verdicts, explain_balancer(fit, sid), failover
    )


def _verdict(fit: Fit, sid: str, node: str) -> Verdict:
    """A move takes its partners along, so what the running ones need counts too."""
    cluster = fit.cluster
    partners = fit.rules.partners(sid) & cluster.ha_guests() if cluster.under_ha(sid) else ()
    verdict = fit.judge([sid, *sorted(p for p in partners if cluster.guests[p].running)], node)

    def once(reasons: Sequence[Reason]) -> tuple[Reason, ...]:
        return tuple(one for one in reasons if one.sid == sid or one.code not in NODE | RULES)

    return Verdict(once(verdict.reasons), once(verdict.unknown))


def _failover(fit: Fit, sid: str, settings: FailoverSettings | None) -> FailoverAnswer:
    cluster, guest = fit.cluster, fit.cluster.guests[sid]
    if not cluster.under_ha(sid):
        text = "HA does not manage it, so it stays down."
        return FailoverAnswer(guest.node, None, False, "not_ha", text)
    if cluster.disarmed:
        text = "HA is disarmed, and recovers nothing until it is armed."
        return FailoverAnswer(guest.node, None, False, "disarmed", text)
    settled = with_ha_settled(cluster)
    source = settled.guests[sid].node
    target, runs, reason, text = _fate(fit.on(settled), sid, loss_of(settled, [source], settings))
    if source != guest.node:
        text = f"HA is due to move it to {source} first. If that node fails: {text}"
    return FailoverAnswer(source, target, runs, reason, text)


def _fate(fit: Fit, sid: str, loss: Loss) -> tuple[str | None, bool | None, str, str]:
    cluster, source = fit.cluster, loss.node
    if loss.quorum is False:
        return None, False, "no_quorum", "The other nodes have no quorum, so HA recovers nothing."
    if sid in loss.stranded:
        others = (name for name in sorted(cluster.nodes) if name != source)
        verdicts = (fit.judge([sid], name, "cold", codes=NODE | RULES) for name in others)
        why = clauses(reason for verdict in verdicts for reason in verdict.reasons)
        return None, False, "stranded", f"HA finds no node for it{why and ': '}{why}."
    requested = cluster.resources[sid].requested
    if requested != "started":
        after = forecast(cluster, lose=[source], balancer=False).placement[sid]
        moved = after if after != source else None
        return moved, False, "stopped", f"It stays {requested}, on {moved or source}."
    target = loss.recovered.get(sid)
    if target is None:
        service = cluster.services.get(sid)
        if service and service.state == "error":
            return None, False, "error", "HA does not recover a guest in the error state."
        lacking = f", without figures for {listing(loss.unmeasured)}" if loss.unmeasured else ""
        return None, None, "unknown", f"Where it goes is unknown{lacking}."
    goes = f"HA recovers it on {target}"
    if sid in loss.refused:
        why = clauses(loss.refused[sid])
        return target, False, "unstartable", f"{goes}, where it cannot start: {why}."
    if target in loss.overfull:
        why = fit.memory.shortage(target, loss.overfull[target])
        return target, False, "overfull", f"{goes} without checking memory: {why}."
    doubts = [reason.text for reason in loss.in_doubt.get(sid, ())]
    doubts += [f"figures for {listing(loss.unmeasured)} are missing"] if loss.unmeasured else []
    doubts += ["quorum depends on a QDevice that was not read"] if loss.quorum is None else []
    if doubts:
        return target, None, "unknown", f"{goes}, as far as is known: {'; '.join(doubts)}."
    return target, True, "recovered", f"{goes}."
