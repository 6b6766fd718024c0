"""CLUSTER/moves.json: the moves that our runs asked for. HA does not record who asks it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict

from ..._model.claims import claims_in
from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.trail import OwnMove
from ..module.run_id import this_run
from ..module.session import Session
from .output import cluster_folder, load_json, save_json

FORMAT = 1
MOVES_FILE = "moves.json"
MOST_KEPT = 5000
_TEXTS = ("sid", "target", "work")


def record_move(
    session: Session, cluster: Cluster, sid: str, target: str, between: tuple[int, int]
) -> None:
    """The move is under way, so a full disk only warns."""
    if "output_dir" not in session.params:
        return
    claims = (one for one in claims_in(cluster.notes) if one.run == this_run())
    move = OwnMove(*between, sid, target, next((one.owner for one in claims), ""))
    moves = [asdict(one) for one in [*load_moves(session, cluster), move][-MOST_KEPT:]]
    path = cluster_folder(session.params, cluster.name) / MOVES_FILE
    try:
        save_json(path, {"format": FORMAT, "moves": moves})
    except InputError as error:
        session.warn(f"`explain` will not know that this run moved {sid}. {error}")


def load_moves(session: Session, cluster: Cluster) -> list[OwnMove]:
    """Empty when the file is missing or damaged: who asked is then unknown."""
    document = load_json(cluster_folder(session.params, cluster.name) / MOVES_FILE)
    with suppress(KeyError, TypeError, ValueError):
        return [
            OwnMove(int(row["before"]), int(row["after"]), *(str(row[key]) for key in _TEXTS))
            for row in document["moves"]
        ]
    return []
