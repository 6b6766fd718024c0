"""How the pages write figures. What is unknown says so; it never shows as zero."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from markupsafe import Markup, escape

from ...module_utils._analysis.report.memory import FULL, TIGHT
from ...module_utils._model.clock import at_offset
from ...module_utils._model.notes import STEP_NAMES
from ...module_utils._model.phrases import duration, gibibytes

UNKNOWN = "unknown"
_VERDICTS = {
    "blocked": ("not ready", "bad"),
    "unknown": ("incomplete", "unsure"),
    "warnings": ("ready, with warnings", "warn"),
    "ready": ("ready", "good"),
}
# Controls, marks that reverse the text around them, and halves of characters that UTF-8 refuses.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNPRINTABLE.sub("\ufffd", value)
    return value


def _with_code(text: str) -> Markup:
    """Our own remedies mark keys and commands with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _of_number(write: Callable[..., str]) -> Callable[..., str]:
    return lambda value, *more: write(value, *more) if isinstance(value, int | float) else UNKNOWN


def _rate(size: float) -> str:
    scale, unit = next(
        (pair for pair in [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")] if size >= pair[0]), (1, "B")
    )
    return f"{size / scale:.{0 if size >= 100 * scale else 1}f} {unit}/s"


def _moment(time: float, utc_offset: object = None) -> str:
    return f"{at_offset(time, utc_offset if isinstance(utc_offset, int) else 0):%Y-%m-%d %H:%M}"


def _zone(cluster: Mapping[str, Any]) -> str:
    offset = cluster.get("utc_offset")
    if not offset:
        return "UTC"
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"UTC{'+' if offset > 0 else '-'}{hours:02}:{minutes:02}"


def _by_node(rows: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """pve2 before pve10."""
    return sorted(rows, key=lambda row: re.sub(r"\d+", lambda n: n[0].zfill(9), row["node"]))


def _rollout(rollout: Mapping[str, Any]) -> str:
    if rollout["step"] not in STEP_NAMES:
        return "not started" if rollout["status"] == "none" else "finished"
    step = f"step {rollout['step']} ({STEP_NAMES[rollout['step']]})"
    return f"{step}, observing" if rollout["status"] == "observing" else f"{step} is next"


def _memory_tone(percent: object, otherwise: str = "") -> str:
    if not isinstance(percent, int | float) or round(percent) < TIGHT:
        return otherwise
    return "bad" if round(percent) >= FULL else "warn"


def _alike(guests: Iterable[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    """Those to whom the same happens, in the order in which the first of each comes."""
    groups: dict[tuple[object, ...], list[Mapping[str, Any]]] = {}
    for row in guests:
        key = tuple(row[name] for name in ("outcome", "source", "target", "why"))
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def _troubled_first(migrations: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted(migrations, key=lambda m: (m["ok"] is not False, not m["bounce"], bool(m["ok"])))


FILTERS: dict[str, Callable[..., Any]] = {
    "percent": _of_number(lambda value, digits=1: f"{value:.{digits}f}%"),
    "figure": _of_number(lambda value: f"{round(value, 2):,g}"),
    "duration": _of_number(duration),
    "size": _of_number(gibibytes),
    "rate": _of_number(_rate),
    "moment": _of_number(_moment),
    "with_code": _with_code,
    "picked_from": lambda indexes, items: [items[index] for index in indexes],
    "by_node": _by_node,
    "alike": _alike,
    "troubled_first": _troubled_first,
    "restarts_first": lambda moves: sorted(
        enumerate(moves, 1), key=lambda m: m[1]["how"] == "migrate"
    ),
    "memory_tone": _memory_tone,
    "zone": _zone,
    "rollout": _rollout,
    "verdict_word": lambda verdict: _VERDICTS[verdict["kind"]][0],
    "verdict_tone": lambda verdict: _VERDICTS[verdict["kind"]][1],
}
