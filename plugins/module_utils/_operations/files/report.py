"""CLUSTER/report.json, to which each playbook adds its section."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._analysis.report.header import report_header
from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.identity import why_foreign
from ..module.run_settings import same_cluster
from ..module.session import Session
from .output import cluster_folder, load_json, save_json

FORMAT = 1
REPORT_FILE = "report.json"
PAGE_FILE = "report.html"
OWN_KEYS = ("format", "cluster", "times", "check_mode")  # every other key is a section


def save_section(session: Session, cluster: Cluster, name: str, data: Mapping[str, Any]) -> None:
    """Replace that section, and bring the figures in the report's head up to date."""
    _save_if_possible(session, cluster, {name: data})


def save_requested_section(
    session: Session, cluster: Cluster, name: str, data: Mapping[str, Any]
) -> None:
    """For a run whose purpose is the report, and which has failed without it."""
    _save(session, cluster, {name: data})


def save_status(session: Session, cluster: Cluster) -> None:
    """For a module that has no section: in a fleet, keep the overview's figures up to date."""
    if session.params.get("cluster_label"):
        _save_if_possible(session, cluster, {})


def load_report(folder: Path) -> dict[str, Any]:
    """Empty when there is none that we can add to: unlike the state, it can be made again."""
    report = load_json(folder / REPORT_FILE)
    usable = report.get("format") == FORMAT and all(key in report for key in OWN_KEYS)
    return report if usable else {}


def _save_if_possible(session: Session, cluster: Cluster, sections: Mapping[str, Any]) -> None:
    """A full disk must not hide what the run did or found."""
    try:
        _save(session, cluster, sections)
    except InputError as error:
        session.warn(f"The report is not up to date. {error}")


def _save(session: Session, cluster: Cluster, sections: Mapping[str, Any]) -> None:
    folder = cluster_folder(session.params, cluster.name)
    report = load_report(folder)
    earlier, vouched = report.get("cluster", {}), cluster.identity is None or same_cluster()
    if report and why_foreign(cluster, earlier.get("name"), earlier.get("identity"), vouched):
        report = {}  # the folder now stands for another cluster
    head = {**report.get("cluster", {}), **report_header(cluster)}
    report |= {
        "format": FORMAT,
        "cluster": head,
        "times": report.get("times", {}) | dict.fromkeys(sections, cluster.time),
        "check_mode": report.get("check_mode", {}) | dict.fromkeys(sections, session.check_mode),
        **sections,
    }
    save_json(folder / REPORT_FILE, report)
    session.keep(report_json=str(folder / REPORT_FILE))
