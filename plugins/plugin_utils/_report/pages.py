"""HTML from report.json. Every value passes through the templates' escaping."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants
from jinja2 import ChainableUndefined, Environment, FileSystemBytecodeCache, FileSystemLoader

from ...module_utils._analysis.report.change.document import SECTION
from ...module_utils._analysis.report.contents import LAST_CHANGE, LAST_PLAN, OWN_KEYS
from ...module_utils._model import phrases
from ...module_utils._model.errors import EvenkeelError
from ...module_utils._operations.files.output import save_text
from ...module_utils._operations.files.report import PAGE_FILE, REPORT_FILE, load_report
from . import charts, wording

TEMPLATES = Path(__file__).with_name("templates")
# The assessment's parts in order: each one's template and anchor, and its name in the menu.
PARTS = {
    "loads": "Load and moves",
    "failover": "Failover",
    "history": "History",
    "tuning": "Tuning",
    "findings": "Findings",
}


def write_report(folder: Path) -> Path:
    report = load_report(folder)
    if not report:
        raise EvenkeelError(f"Cannot read {folder / REPORT_FILE}, so {PAGE_FILE} was not drawn.")
    save_text(folder / PAGE_FILE, render_report(report, folder.name))
    return folder / PAGE_FILE


def render_report(report: Mapping[str, Any], label: str) -> str:
    apart = (*OWN_KEYS, "assessment", SECTION, LAST_CHANGE, LAST_PLAN)
    runs = {name: data for name, data in report.items() if name not in apart}
    earlier = report.get("earlier", ())
    return render(
        "report.html.j2",
        label=label,
        report=report,
        cluster=report["cluster"],
        assessment=report.get("assessment"),
        change=None if SECTION in earlier else report.get(SECTION),
        earlier=earlier,
        runs=runs,
        parts=PARTS,
    )


def render(template: str, **values: object) -> str:
    # Each task is a new process. Ansible makes this directory for the run, and removes it.
    compiled = FileSystemBytecodeCache(constants.DEFAULT_LOCAL_TMP)  # type: ignore[attr-defined]
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        bytecode_cache=compiled,
        autoescape=True,
        undefined=ChainableUndefined,
        finalize=wording.printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= wording.FILTERS
    environment.globals |= {
        "count": phrases.count,
        "listing": phrases.listing,
        "time_chart": charts.time_chart,
        "trade_off_chart": charts.trade_off_chart,
    }
    script = (TEMPLATES / "tables.js").read_text(encoding="utf-8")
    return environment.get_template(template).render(
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
        style=(TEMPLATES / "style.css").read_text(encoding="utf-8"),
        **values,
    )
