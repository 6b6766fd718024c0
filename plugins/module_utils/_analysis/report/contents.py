"""What report.json holds after a run has added to it, and which of that is no longer current."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..._model.cluster import Cluster
from ..approval.plan import hash_of
from .change.document import BEGUN, SECTION
from .header import report_header

FORMAT = 1
REQUIRED_KEYS = ("format", "cluster", "times", "check_mode")
OWN_KEYS = (*REQUIRED_KEYS, "origins", "earlier")  # every other key is a section
LAST_CHANGE, LAST_PLAN = "last_change", "last_plan"
# These describe the cluster as it stood. The others tell what a run did.
_READINGS = ("assessment", "capacity")

Report = Mapping[str, Any]


def with_sections(
    report: Report, cluster: Cluster, sections: Report, run: str, check_mode: bool
) -> dict[str, Any]:
    origin = {"run": run, "state": _state_of(cluster)}
    kept = _keeping_plan(_keeping_way_back(report, sections), sections)
    new = {**kept, **sections, "format": FORMAT}
    new["cluster"] = _header(report.get("cluster", {}), cluster)
    new["origins"] = new.get("origins", {}) | dict.fromkeys(sections, origin)
    for key, value in (("times", cluster.time), ("check_mode", check_mode)):
        new[key] = new.get(key, {}) | {name: value for name in sections if name != SECTION}
    if SECTION in sections:  # it must be able to stand alone, in a change request
        new[SECTION] = {"cluster": cluster.name, "time": cluster.time, **sections[SECTION]}

    def is_current(name: str) -> bool:
        own = new["origins"].get(name, {})
        return bool(own == origin if name in _READINGS else own.get("run") == run)

    new["earlier"] = [name for name in new if name not in OWN_KEYS and not is_current(name)]
    return new


def is_of_run(report: Report, name: str, run: str) -> bool:
    return name in report and report.get("origins", {}).get(name, {}).get("run") == run


def _header(earlier: Report, cluster: Cluster) -> dict[str, Any]:
    """Not every run reads the versions, so they carry the time of the one that did."""
    fresh = report_header(cluster)
    read = (
        cluster.time if "versions" in fresh else earlier.get("versions_time", earlier.get("time"))
    )
    return {**earlier, **fresh, "versions_time": read}


def _keeping_way_back(report: Report, sections: Report) -> Report:
    """An audit or a plan must not wipe out the command that backs out the last real change."""
    old, new = report.get(SECTION), sections.get(SECTION)
    if new and _is_made(new):
        return {key: value for key, value in report.items() if key != LAST_CHANGE}
    if not (old and new and _is_made(old)):
        return report
    return {**report, LAST_CHANGE: old}


def _keeping_plan(report: Report, sections: Report) -> Report:
    """Nor must an audit, or a nightly run with nothing to do, wipe out a plan that waits."""
    old, new = report.get(SECTION), sections.get(SECTION)
    if new and (_is_made(new) or _waits(new)):
        return {key: value for key, value in report.items() if key != LAST_PLAN}
    return {**report, LAST_PLAN: old} if old and new and _waits(old) else report


def _is_made(change: Report) -> bool:
    return change["status"] in BEGUN and bool(change["changes"] or change["guests"])


def _waits(change: Report) -> bool:
    return change["status"] == "planned" and bool(change["changes"] or change["guests"])


def _state_of(cluster: Cluster) -> str:
    rules = {name: asdict(rule) for name, rule in cluster.rules.items()}
    resources = sorted(map(repr, cluster.resources.values()))
    places = {sid: guest.node for sid, guest in cluster.guests.items()}
    return hash_of([dict(cluster.crs.stored), rules, resources, places])[:12]
