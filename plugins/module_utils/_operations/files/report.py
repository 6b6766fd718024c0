"""CLUSTER/report.json, to which each playbook adds its section."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._analysis.report.contents import FORMAT, REQUIRED_KEYS, is_of_run, with_sections
from ..._api.details import read_clock
from ..._api.errors import RequestError
from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.identity import why_foreign
from ..module.run_id import this_run
from ..module.run_settings import same_cluster
from ..module.session import Session
from .output import cluster_folder, load_json, save_json

REPORT_FILE = "report.json"
PAGE_FILE = "report.html"


def save_section(session: Session, cluster: Cluster, name: str, data: Mapping[str, Any]) -> None:
    """Replace that section, and bring the figures in the report's head up to date."""
    save_sections(session, cluster, {name: data})


def save_sections(session: Session, cluster: Cluster, sections: Mapping[str, Any]) -> None:
    """A full disk must not hide what the run did or found."""
    try:
        _save(session, cluster, sections)
    except InputError as error:
        session.warn(f"The report is not up to date. {error}")


def save_requested_sections(
    session: Session, cluster: Cluster, sections: Mapping[str, Any]
) -> None:
    """For a run whose purpose is the report, and which has failed without it."""
    _save(session, cluster, sections)


def save_status(session: Session, cluster: Cluster) -> None:
    """For a module that has no section: in a fleet, keep the overview's figures up to date."""
    if session.params.get("cluster_label"):
        save_sections(session, cluster, {})


def load_report(folder: Path) -> dict[str, Any]:
    """Empty when there is none that we can add to: unlike the state, it can be made again."""
    report = load_json(folder / REPORT_FILE)
    usable = report.get("format") == FORMAT and all(key in report for key in REQUIRED_KEYS)
    return report if usable else {}


def section_of_this_run(session: Session, cluster: Cluster, name: str) -> dict[str, Any]:
    """Empty unless an earlier task of this run saved it."""
    report = load_report(cluster_folder(session.params, cluster.name))
    return dict(report[name]) if is_of_run(report, name, this_run()) else {}


def _save(session: Session, cluster: Cluster, sections: Mapping[str, Any]) -> None:
    folder = cluster_folder(session.params, cluster.name)
    report = load_report(folder)
    earlier, vouched = report.get("cluster", {}), cluster.identity is None or same_cluster()
    if report and why_foreign(cluster, earlier.get("name"), earlier.get("identity"), vouched):
        report = {}  # the folder now stands for another cluster
    if cluster.time is None and session.connected:
        cluster = _dated(session, cluster, ask=bool(sections) or session.changed)
    report = with_sections(report, cluster, sections, this_run(), session.check_mode)
    save_json(folder / REPORT_FILE, report)
    session.keep(report_json=str(folder / REPORT_FILE))


def _dated(session: Session, cluster: Cluster, ask: bool) -> Cluster:
    """By one node's clock. Without `ask`, by ours: an idle `apply` has no request to spare."""
    node = session.clock.reference or session.clock.answering
    with suppress(RequestError), session.client.single_attempts():
        if node and ask:
            now = read_clock(session.client, node)
            return replace(cluster, time=now.time, utc_offset=now.utc_offset, timezone=now.timezone)
    return replace(cluster, time=int(time.time()))
