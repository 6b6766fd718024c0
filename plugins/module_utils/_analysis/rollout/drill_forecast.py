"""A forecast of each drill."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.phrases import any_one_of, count, listing, percent
from ..._model.report import StepReport
from ..._model.scheduler.forecast import forecast
from ..._policy.document import Policy
from ..._policy.plan import plan_writes
from ..capacity.drain import DrainPlanner
from ..capacity.failover import Loss, failover
from ..safeguards.readiness import reasons_against_window
from .drill_plan import BALANCE, DRILLS, MAINTENANCE, NODE_LOSS, ROLLBACK, WINDOW
from .rollback_plan import reversal
from .state import State

MOST_MOVES = 100


def busiest_node(cluster: Cluster) -> str:
    """The one with the most running HA guests."""
    guests = [g for sid, g in cluster.guests.items() if g.running and sid in cluster.resources]
    return max(sorted(cluster.nodes), key=lambda name: sum(g.node == name for g in guests))


def simulated(
    cluster: Cluster,
    policy: Policy,
    state: State,
    node: str,
    live: Mapping[str, StepReport],
    now: Cluster | None = None,
) -> list[StepReport]:
    """An account of every drill: the live one where there is one.

    `now` is the real cluster when `cluster` is a plan, of which no HA manager has heard.
    """
    node = node or busiest_node(cluster)
    forecasts = {
        MAINTENANCE: lambda: _maintenance(cluster, policy, node),
        WINDOW: lambda: _window(now or cluster),
        NODE_LOSS: lambda: _node_loss(cluster, policy),
        BALANCE: lambda: _balance(cluster, node),
        ROLLBACK: lambda: _rollback(cluster, state),
    }
    return [live.get(name) or replace(forecasts[name](), status="simulated") for name in DRILLS]


def _maintenance(cluster: Cluster, policy: Policy, node: str) -> StepReport:
    drain = DrainPlanner.under(policy, cluster, "stop").plan(node)
    staying = [one.sid for one in drain.holdouts]
    summary = f"Draining {node}, HA would move {count(len(drain.moves), 'guest')}"
    summary += f"; {cluster.labels(staying)} would stay." if staying else " and leave none."
    return StepReport(MAINTENANCE, summary=summary)


def _window(cluster: Cluster) -> StepReport:
    reasons = reasons_against_window(cluster)
    summary = f"A window could not open now: {' '.join(reasons)}"
    return StepReport(WINDOW, summary=summary if reasons else "A window could open now.")


def _node_loss(cluster: Cluster, policy: Policy) -> StepReport:
    losses = failover(cluster, policy.failover)
    survived = [node for node, loss in losses.items() if loss.survived]
    others = [
        f"{node} ({risk_of(cluster, loss)})" for node, loss in losses.items() if not loss.survived
    ]
    which = any_one_of(survived) if others else "any one node"
    told = [f"Every HA guest would run again after the loss of {which}."] if survived else []
    if others:
        told.append(f"HA guests are at risk from the loss of {any_one_of(others)}.")
    return StepReport(NODE_LOSS, summary=" ".join(told))


def risk_of(cluster: Cluster, loss: Loss) -> str:
    if loss.quorum is False:
        return "no quorum"
    if down := [*loss.stranded, *loss.unstartable]:
        return f"{cluster.labels(down)} would stay down"
    return f"{listing(loss.overfull)} would be overfull" if loss.overfull else "unknown"


def _balance(cluster: Cluster, node: str) -> StepReport:
    if not cluster.crs.balancing:
        return StepReport(BALANCE, summary="The balancer is off, so nothing would even the load.")
    lost = forecast(cluster, lose=[node], balancer=False).after
    back = forecast(lost, online=[node], max_moves=MOST_MOVES)
    return StepReport(
        BALANCE,
        summary=f"When {node} is back from a failure, the balancer would make"
        f" {count(len(back.migrations), 'move')} and stop at {percent(back.final_imbalance)}"
        f" ({back.reason.replace('_', ' ')}).",
    )


def _rollback(cluster: Cluster, state: State) -> StepReport:
    if state.baseline is None:
        return StepReport(ROLLBACK, summary="Unknown: the rollout's baseline is not here.")
    plan = reversal(cluster, state.ledger, balancer_on=False)
    writes = count(len(plan_writes(cluster, plan.want)), "write")
    return StepReport(
        ROLLBACK, summary=f"A rollback would take {writes} and skip {len(plan.skipped)}."
    )
