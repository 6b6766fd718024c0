"""Node loads now and as forecast, and the moves in between."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._model.cluster import Cluster
from ..._model.config import AUTO_REBALANCE, MARGIN, MODE, THRESHOLD
from ..._model.load import cluster_imbalance, node_loads
from ..._model.phrases import count, percent
from ..._model.scheduler.forecast import Forecast
from ..._policy.document import Policy
from ..audit.audit import Audit
from ..audit.context import AuditContext
from ..safeguards.pins import with_pins
from ..safeguards.scope import scope_of
from ..tuning.tune import Tuning

_ENDINGS = {
    "below_threshold": ", which is within the threshold.",
    "oscillates": ". It would never stop: it moves guests back and forth.",
    "max_moves": ". The forecast stops there; the balancer would go on.",
    "blocked": ". It stops there: a keep-apart rule blocks its best move, and it tries no other.",
    "failed": ". It stops there: a guest that it may move is on a node that is not online.",
    "unknown": ". A node lacks the figures that the balancer needs.",
    "disabled": ". With a threshold and a margin of 0, the balancer never acts.",
}
_STALLED = ". That is above the threshold, but no move that it may make gains enough."
_IDLE = ". It may move nothing: no running HA guest is unpinned and has a second node to go to."
_WITHOUT_HA = (
    ". No running guest is under HA. To see failover, moves and tuning, audit with a policy that"
    " enrols guests, such as resources: [{guests: all}]."
)


def load_forecast(
    have: Cluster, audit: Audit, policy: Policy, tuning: Tuning | None
) -> dict[str, Any]:
    """A balancer that stays off is supposed on: what it would do is why one audits."""
    cluster = audit.cluster
    supposed = not cluster.crs.balancing
    if policy != Policy() and not have.crs.balancing:
        # As `apply` and `rollout` do, before they let the balancer at these guests.
        cluster = with_pins(cluster, scope_of(cluster, policy, True).excluded)
    tuned = tuning.crs if tuning and tuning.verdict == "balance" else {}
    if supposed:
        mode = "static" if policy.crs.get(MODE) == "static" else "dynamic"
        switched_on = {**tuned, **policy.crs, MODE: mode, AUTO_REBALANCE: True}
        cluster = replace(cluster, crs=cluster.crs.updated(switched_on))
    context = AuditContext(cluster, cluster, policy)
    ahead = audit.forecast if cluster == audit.cluster else context.balancing
    as_tuned = bool(tuned) and not policy.crs.keys() & {THRESHOLD, MARGIN}
    after = ahead.after if ahead else None
    now, then = _figures(cluster), _figures(after) if after else {}
    before, final = cluster_imbalance(cluster), cluster_imbalance(after) if after else None
    return {
        "loads": [
            {"node": name, "status": node.status, "now": now[name], "forecast": then.get(name, {})}
            for name, node in sorted(cluster.nodes.items())
        ],
        "forecast": {
            "supposed": supposed,
            "mode": cluster.crs.mode,
            "threshold": cluster.crs.threshold,
            "margin": cluster.crs.margin,
            "imbalance": before,
            "final_imbalance": final,
            "reason": ahead and ahead.reason,
            "summary": _summary(context, ahead, supposed, as_tuned),
            "moves": move_rows(cluster, ahead) if ahead else [],
        },
    }


def as_rolled_out(
    section: Mapping[str, Any], end: Cluster, moves: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """The assessment, with the moves of the rollout's own steps in place of its forecast."""
    forecast = section["forecast"]
    end = replace(end, crs=end.crs.updated({MODE: forecast["mode"]}))
    then, final = _figures(end), cluster_imbalance(end)
    picked = sum(move["by_balancer"] for move in moves)
    summary = (
        f"Step by step, HA's rules would make {count(len(moves) - picked, 'move')} and the balancer"
        f" {picked}. The imbalance would go from {percent(forecast['imbalance'])} to"
        f" {percent(final)}."
    )
    rolled_out = {"supposed": False, "final_imbalance": final, "reason": None, "summary": summary}
    return {
        **section,
        "loads": [{**row, "forecast": then.get(row["node"], {})} for row in section["loads"]],
        "forecast": {**forecast, **rolled_out, "moves": list(moves)},
    }


def _figures(cluster: Cluster) -> dict[str, dict[str, Any]]:
    loads = node_loads(cluster)
    running = Counter(guest.node for guest in cluster.guests.values() if guest.running)
    return {
        name: {
            "load": _percent(loads.get(name)),
            "cpu": _percent(node.cpu),
            "memory": _percent(node.mem / node.maxmem if node.mem and node.maxmem else None),
            "guests": running[name],
        }
        for name, node in cluster.nodes.items()
    }


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def _summary(context: AuditContext, ahead: Forecast | None, supposed: bool, tuned: bool) -> str:
    crs, before = context.cluster.crs, cluster_imbalance(context.cluster)
    final = cluster_imbalance(ahead.after) if ahead else None
    if ahead is None or before is None or final is None:
        return "There is no forecast: the load of a node or of a guest is unknown."
    settings = f"{crs.mode} mode with threshold {crs.threshold:g} % and margin {crs.margin:g} %"
    opening = f"In {settings}, the balancer"
    if supposed:
        opening = f"The balancer does not run. In {settings}{', as tuned' if tuned else ''}, it"
    picked = sum(row["by_balancer"] for row in move_rows(context.cluster, ahead))
    moves, others = count(picked, "move") if picked else "no move", len(ahead.moves) - picked
    rules = f", and HA's rules {count(others, 'move')}" if others else ""
    result = f"go from {before:.1f} % to" if ahead.moves else "stay at"
    idle = _IDLE if context.started else _WITHOUT_HA
    ending = _ENDINGS.get(ahead.reason, _STALLED) if context.balanced else idle
    return (
        f"{opening} would make {moves}{rules}. The imbalance would {result} {final:.1f} %{ending}"
    )


def move_rows(cluster: Cluster, ahead: Forecast) -> list[dict[str, Any]]:
    """Each of HA's moves, matched in order with the balancer's decision that caused it, if any."""
    decisions: dict[tuple[str, str], list[float]] = {}
    for migration in reversed(ahead.migrations):
        for sid in {migration.sid, *migration.partners}:
            decisions.setdefault((sid, migration.target), []).append(migration.imbalance)
    rows = []
    for move in ahead.moves:
        waiting = decisions.get((move.sid, move.target))
        rows.append(
            {
                **{key: getattr(move, key) for key in ("sid", "source", "target", "how")},
                "name": cluster.guests[move.sid].name,
                "by_balancer": bool(waiting),
                "imbalance": round(waiting.pop(), 2) if waiting else None,
            }
        )
    return rows
