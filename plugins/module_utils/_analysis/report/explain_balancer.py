"""Why Proxmox's balancer would move one guest now, or leaves it where it is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._model.cluster import Cluster
from ..._model.notes import Pause, Stop
from ..._model.phrases import count, listing, percent
from ..._model.scheduler.balancer import BalancerPick, bundles, propose
from ..._model.scheduler.forecast import Forecast, forecast
from ..._model.scheduler.rounds import Rounds
from ..._model.scheduler.scheduler import Scheduler
from ..placement.fit import Fit
from ..placement.reason import ALL, RULES, clauses

MOVES_AHEAD = 20
_Why = tuple[str, str]  # a code, and a sentence


@dataclass(frozen=True)
class BalancerAnswer:
    would_move: bool | None
    reason: str
    text: str
    target: str | None = None


def explain_balancer(fit: Fit, sid: str) -> BalancerAnswer:
    cluster = fit.cluster
    if not cluster.under_ha(sid):
        return BalancerAnswer(False, "not_ha", "It moves only guests that HA manages.")
    scheduler = Rounds(cluster).scheduler
    if found := [*_not_running(cluster), *_not_a_candidate(scheduler, sid)]:
        return BalancerAnswer(False, found[0][0], " ".join(text for _code, text in found))
    outcome = forecast(cluster, max_moves=MOVES_AHEAD)
    for earlier, pick in enumerate(outcome.migrations):
        if sid in (pick.sid, *pick.partners):
            return BalancerAnswer(True, "chosen", _chosen(fit, sid, pick, earlier), pick.target)
    if outcome.reason == "unknown":
        text = f"What it would do is unknown, without figures for {listing(outcome.unknown)}."
        return BalancerAnswer(None, "unknown", text)
    code, text = _passed_over(cluster, outcome)
    return BalancerAnswer(False, code, text + _own_best(scheduler, sid))


def _not_running(cluster: Cluster) -> Iterator[_Why]:
    crs = cluster.crs
    if cluster.quorate is False:
        yield "no_quorum", "The cluster has no quorum."
    if cluster.disarmed:
        yield "disarmed", "HA is disarmed."
    if crs.balancing:
        return
    if crs.auto_rebalance:
        why = "in basic mode" if crs.mode == "basic" else "with threshold and margin both 0"
        yield "disabled", f"It does nothing {why}."
    elif cluster.notes.get(Stop):
        yield "disabled", "It is off: the emergency stop is set."
    elif pause := cluster.notes.get(Pause):
        yield "disabled", f"It is paused by {pause.owner}."
    else:
        yield "disabled", "It is off."


def _not_a_candidate(scheduler: Scheduler, sid: str) -> Iterator[_Why]:
    cluster, services, service = scheduler.cluster, scheduler.services, scheduler.services[sid]
    group = scheduler.rules.group(sid) & services.keys()
    started = {one for one in group if services[one].state == "started"}
    if any(leader in group for leader, *_rest in bundles(scheduler)):
        return
    if service.state != "started":
        yield "not_started", f"It moves started guests, and this one's state is {service.state}."
    elif sid in scheduler.pinned:
        yield "pinned", "The guest is pinned (auto-rebalance is off for it)."
    elif pinned := started & scheduler.pinned:
        yield "pinned", f"The guest is kept together with the pinned {cluster.labels(pinned)}."
    elif away := {one for one in started if services[one].node != service.node}:
        yield "group_split", f"The guest has not yet joined {cluster.labels(away)}."
    else:
        yield "no_target", "The rules and the states of the nodes leave the guest no other node."


def _chosen(fit: Fit, sid: str, pick: BalancerPick, earlier: int) -> str:
    when = f"after {count(earlier, 'other move')}" if earlier else "next"
    text = f"It would move the guest to {pick.target} {when}"
    if others := {pick.sid, *pick.partners} - {sid}:
        text += f", with {fit.cluster.labels(others)}"
    text += f", for an imbalance of {percent(pick.imbalance)}."
    if pick.how == "relocate" and fit.cluster.guests[sid].running:
        text += " That restarts the guest."
    if reasons := fit.judge([sid], pick.target, codes=ALL - RULES).reasons:
        text += f" It checks only rules, and does not see this: {clauses(reasons)}."
    return text


def _passed_over(cluster: Cluster, outcome: Forecast) -> _Why:
    crs, best = cluster.crs, outcome.best
    if picks := outcome.migrations:
        others = cluster.labels({pick.sid for pick in picks}, 3)
        more = ", and may go on" if outcome.reason == "max_moves" else ""
        return "others_first", f"It would move {others} instead{more}."
    figure = f"The imbalance is {percent(outcome.final_imbalance)}"
    if outcome.reason == "below_threshold":
        return outcome.reason, f"{figure}, not above the threshold of {crs.threshold:g} %."
    if best is None:
        return outcome.reason, f"{figure}, but it finds no move that it can make."
    pick = f"{figure}, but its pick, {cluster.label(best.sid)} to {best.target},"
    if outcome.reason == "blocked":
        return outcome.reason, f"{pick} is blocked by a stopped guest that a rule keeps apart."
    return outcome.reason, f"{pick} gains less than the margin of {crs.margin:g} %."


def _own_best(scheduler: Scheduler, sid: str) -> str:
    """Its pick if nothing else could move."""
    alone = scheduler.copy()
    alone.pinned = scheduler.pinned | (scheduler.services.keys() - scheduler.rules.group(sid))
    decision = propose(alone, scheduler.crs.method)
    if decision.pick is None:
        return ""
    return (
        f" Moving this guest to {decision.pick.target} would take the imbalance from"
        f" {percent(decision.imbalance)} to {percent(decision.pick.imbalance)}."
    )
