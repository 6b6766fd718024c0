"""The drills in thought."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._model.cluster import Cluster
from ..._model.forecast import forecast
from ..._model.phrases import count, listing, percent
from ..._policy.document import Policy
from ..._policy.plan import plan_writes
from ..drain import DrainPlanner
from ..failover import Loss, failover
from ..readiness import window_obstacles
from .account import Account, guest_list
from .drill_plan import BALANCE, DRILLS, MAINTENANCE, NODE_LOSS, ROLLBACK, WINDOW
from .reversal import reversal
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
    live: Mapping[str, Account],
    now: Cluster | None = None,
) -> list[Account]:
    """An account of every drill: the live one where there is one.

    `now` is the real cluster when `cluster` is a plan, of which no HA manager has heard.
    """
    node = node or busiest_node(cluster)
    in_thought = {
        MAINTENANCE: lambda: _maintenance(cluster, policy, node),
        WINDOW: lambda: _window(now or cluster),
        NODE_LOSS: lambda: _node_loss(cluster, policy),
        BALANCE: lambda: _balance(cluster, node),
        ROLLBACK: lambda: _rollback(cluster, state),
    }
    return [live.get(name) or replace(in_thought[name](), status="simulated") for name in DRILLS]


def _maintenance(cluster: Cluster, policy: Policy, node: str) -> Account:
    drain = DrainPlanner(cluster, "stop", policy.failover).plan(node)
    staying = [one.sid for one in drain.holdouts]
    summary = f"Draining {node}, HA would move {count(len(drain.moves), 'guest')}"
    summary += f"; {guest_list(cluster, staying)} would stay." if staying else " and leave none."
    return Account(MAINTENANCE, summary=summary)


def _window(cluster: Cluster) -> Account:
    obstacles = window_obstacles(cluster)
    summary = f"A window could not open now: {' '.join(obstacles)}"
    return Account(WINDOW, summary=summary if obstacles else "A window could open now.")


def _node_loss(cluster: Cluster, policy: Policy) -> Account:
    losses = failover(cluster, policy.failover)
    survived = [node for node, loss in losses.items() if loss.survived]
    summary = (
        f"Every HA guest would run again after the loss of {len(survived)} of {len(losses)} nodes"
    )
    others = [
        f"{node} ({_trouble(cluster, loss)})" for node, loss in losses.items() if not loss.survived
    ]
    return Account(
        NODE_LOSS, summary=summary + (f"; not of {listing(others, 4)}." if others else ".")
    )


def _trouble(cluster: Cluster, loss: Loss) -> str:
    if loss.quorum is False:
        return "no quorum"
    if down := [*loss.stranded, *loss.unstartable]:
        return f"{guest_list(cluster, down)} would stay down"
    return f"{listing(loss.overfull)} would be overfull" if loss.overfull else "unknown"


def _balance(cluster: Cluster, node: str) -> Account:
    if not cluster.crs.balancing:
        return Account(BALANCE, summary="The balancer is off, so nothing would even the load.")
    lost = forecast(cluster, lose=[node], balancer=False).after
    back = forecast(lost, online=[node], max_moves=MOST_MOVES)
    return Account(
        BALANCE,
        summary=f"When {node} is back from a failure, the balancer would make"
        f" {count(len(back.migrations), 'move')} and stop at {percent(back.final_imbalance)}"
        f" ({back.reason.replace('_', ' ')}).",
    )


def _rollback(cluster: Cluster, state: State) -> Account:
    if state.baseline is None:
        return Account(ROLLBACK, summary="Unknown: the rollout's baseline is not here.")
    plan = reversal(cluster, state.ledger, balancer_on=False)
    writes = count(len(plan_writes(cluster, plan.want)), "write")
    return Account(
        ROLLBACK, summary=f"A rollback would take {writes} and skip {len(plan.skipped)}."
    )
