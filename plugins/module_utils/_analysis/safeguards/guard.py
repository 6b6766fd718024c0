"""The guests that Proxmox's balancer should leave alone from now on."""

from __future__ import annotations

from collections import Counter

from ..._model.cluster import Cluster
from ..._model.phrases import count
from ..history.indicators import Indicators
from .pins import unpinned


def guests_to_pin(cluster: Cluster, seen: Indicators, failures: int) -> dict[str, str]:
    """By sid, with why. Those that are pinned already need nothing more."""
    found = {}
    moved = {move.sid: move.target for move in seen.balancer_moves if move.ok}
    for probe in seen.probe_failures:
        if probe.sid in moved:
            found[probe.sid] = f"fails its probe since the balancer moved it to {moved[probe.sid]}"
    for move in seen.bounces:
        found[move.sid] = f"bounced back to {move.target}"
    streaks: Counter[str] = Counter()
    errors = {}
    for move in seen.migrations:
        if move.ok:
            streaks[move.sid] = 0
        elif move.ok is False and move.by_balancer and not move.met_backup:
            streaks[move.sid] += 1
            errors[move.sid] = move.error
    for sid, streak in streaks.items():
        if streak >= failures:
            found[sid] = f"failed to migrate {count(streak, 'time')} in a row ({errors[sid]})"
    return {sid: found[sid] for sid in sorted(unpinned(cluster).intersection(found))}
