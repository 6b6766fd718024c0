"""An explanation as lines for a terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..._model.clock import time_text
from ..._model.cluster import Cluster
from ..._model.phrases import count, listing
from ..history.past_moves import PastMove
from ..placement.reason import Reason
from .explain import Explanation

MOST_MOVES_SHOWN = 30


def explanation_lines(
    cluster: Cluster,
    answer: Explanation,
    moves: Sequence[PastMove],
    gaps: Sequence[str],
    since: int,
) -> list[str]:
    guest = cluster.guests[answer.sid]
    sections = {
        f"Moves since {time_text(cluster, since)}": [*_moves(cluster, moves), *gaps],
        "The balancer": [answer.balancer.text],
        "Could it move?": list(_nodes(cluster, answer)),
        f"If {guest.node} fails": [answer.failover.text],
    }
    if guest.is_container and guest.running:
        sections["Could it move?"].append("It is a container, so any move restarts it.")
    lines = [f"{guest.label} is on {guest.node}, status {guest.status}."]
    for title, body in sections.items():
        lines += ["", title, *(f"  {line}" for line in body)]
    return lines


def _moves(cluster: Cluster, moves: Sequence[PastMove]) -> Iterator[str]:
    if not moves:
        yield "None found."
    if len(moves) > MOST_MOVES_SHOWN:
        yield f"{count(len(moves) - MOST_MOVES_SHOWN, 'earlier move')} not shown; -v lists all."
    for move in moves[-MOST_MOVES_SHOWN:]:
        when = time_text(cluster, move.time).partition(" (")[0] if move.time else "Later"
        end = {True: "", False: ", failed", None: ", no end seen"}[move.ok]
        error = f" ({move.error})" if move.error else ""
        yield f"{when}: {move.source} to {move.target or 'an unknown node'}{end}{error}"
        cause = move.cause
        label = "Cause unknown" if cause.kind == "unknown" else "Cause"
        yield f"  {label}{', inferred' if cause.inferred else ''}: {cause.text}."


def _nodes(cluster: Cluster, answer: Explanation) -> Iterator[str]:
    """Nodes with the same answer share a line."""

    def told(reasons: Iterable[Reason]) -> str:
        texts = (
            one.text if one.sid == answer.sid else f"for {cluster.label(one.sid)}, {one.text}"
            for one in reasons
        )
        return "; ".join(dict.fromkeys(texts))

    nodes = defaultdict(list)
    for node, verdict in answer.verdicts.items():
        if node == answer.node:
            continue
        if all(reason.code == "not-preferred" for reason in verdict.reasons):
            text = f"unknown: {told(verdict.unknown)}" if verdict.unknown else "yes"
            text += f", though {told(verdict.reasons)}" if verdict.reasons else ""
        else:
            text = f"no: {told(verdict.reasons)}"
        nodes[text].append(node)
    for text, names in nodes.items():
        yield f"To {listing(names, len(names))}, {text}."
    if not nodes:
        yield "There is no other node."
