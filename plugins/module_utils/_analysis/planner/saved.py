"""A plan as it is saved for approval, and the checks that only a saved plan needs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.identity import why_foreign
from ..._model.phrases import duration, listing
from ..._policy.published import as_typed, read_published
from ..._policy.values import read_choice
from .moves import Plan, PlannedMove
from .options import GOALS, PERIODS
from .review import StalePlan

FORMAT = 1
UNNAMED = "null"  # the label of a node that is in no cluster


@dataclass(frozen=True)
class SavedPlan:
    cluster: str | None
    made: int
    nodes: Sequence[str]  # those that were online
    target: float
    include_unmanaged: bool
    moves: Sequence[PlannedMove]
    names: Mapping[str, str | None]  # by sid: shows an id that now means another guest
    over: str
    identity: str | None
    goal: str

    def moves_left(
        self, cluster: Cluster, max_age: int, vouched: bool = False
    ) -> Sequence[PlannedMove]:
        """Without those that an earlier run has made."""
        if self.cluster != cluster.name:
            raise StalePlan(f"it is for cluster {self.cluster}, and this is {cluster.name}")
        if why := why_foreign(cluster, self.cluster, self.identity, vouched):
            raise StalePlan(f"it {why.removesuffix('.')}")
        for sid, name in self.names.items():
            if sid not in cluster.guests or cluster.guests[sid].name != name:
                raise StalePlan(f"{sid} is no longer the guest that it was")
        left = self.moves[self._made_already(cluster) :]
        online = {name for name, node in cluster.nodes.items() if node.online}
        if left and (changed := online.symmetric_difference(self.nodes)):
            raise StalePlan(f"{listing(sorted(changed))} joined or left the online nodes")
        if left and (age := (cluster.time or 0) - self.made) > max_age:
            raise StalePlan(f"it is {duration(age)} old, and plan_max_age is {duration(max_age)}")
        return left

    def _made_already(self, cluster: Cluster) -> int:
        places = {sid: move.source for move in reversed(self.moves) for sid in move.sids}
        for number, move in enumerate(self.moves, 1):
            places.update(dict.fromkeys(move.sids, move.target))
            if all(cluster.guests[sid].node == node for sid, node in places.items()):
                return number
        return 0


def dump_plan(plan: Plan) -> dict[str, Any]:
    cluster = plan.start.cluster
    document = {
        "format": FORMAT,
        "cluster": cluster.name,
        "identity": cluster.identity,
        "made": cluster.time,
        "nodes": list(plan.start.loads),
        "names": {sid: cluster.guests[sid].name for move in plan.moves for sid in move.sids},
        "include_unmanaged": plan.start.limits.include_unmanaged,
        **plan.as_dict(),
    }
    return {"id": plan_id(cluster.name, plan.moves), **document}


def plan_id(cluster: str | None, moves: Sequence[PlannedMove]) -> str:
    ways = [(move.sids, move.source, move.target) for move in moves]
    return hashlib.sha256(json.dumps([cluster, ways]).encode()).hexdigest()[:8]


def parse_plan(data: object, label: str | None, cluster: Cluster) -> SavedPlan:
    """From a plan or its JSON text; or from plans by cluster `label`, as a run publishes them.

    `cluster` gives back the names whose type AWX has changed in a plan of 0.1.0.
    """

    def name_of(value: object, now: str | None) -> str | None:
        return None if value is None and now is None else as_typed(value, [now])

    now = {sid: guest.name for sid, guest in cluster.guests.items()}
    try:
        document: Any = read_published(data, "rebalance_plan", label or UNNAMED)
        if document["format"] != FORMAT:
            raise ValueError
        moves = [_parse_move(row, cluster) for row in document["moves"]]
        sids = [sid for move in moves for sid in move.sids]
        return SavedPlan(
            name_of(document["cluster"], cluster.name),
            int(document["made"]),
            [as_typed(node, cluster.nodes) for node in document["nodes"]],
            float(document["target"]),
            document["include_unmanaged"] is True,
            moves,
            {sid: name_of(document["names"][sid], now.get(sid)) for sid in sids},
            read_choice(document.get("over", "now"), "over", PERIODS),
            document.get("identity"),
            read_choice(document.get("goal", "balance"), "goal", GOALS),
        )
    except (KeyError, TypeError, ValueError, AttributeError, InputError):
        raise InputError(
            f"This is not a saved plan for cluster {label}. Run the rebalance playbook at the level"
            " `recommend`, and give the file that it names or the variable that it publishes."
        ) from None


def _parse_move(row: Mapping[str, Any], cluster: Cluster) -> PlannedMove:
    sids = tuple(map(str, [row["sid"], *row["with"]]))
    spread = None if row["spread"] is None else str(row["spread"])
    way = as_typed(row["source"], cluster.nodes), as_typed(row["target"], cluster.nodes)
    return PlannedMove(sids, *way, str(row["reason"]), spread, float(row["gain"]))
