"""Runs those of our API modules that keep files in the output directory, and draws their pages."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._output import in_fleet, with_output_defaults
from ..plugin_utils._report.fleet import Member
from ..plugin_utils._report.pages import write_report
from .api import ActionModule as ApiAction


class ActionModule(ApiAction):
    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        try:
            self._draw_pages(result, task_vars or {})
        except Exception as error:
            # The module's work is done, and what follows it (arming HA, say) must still run.
            self._display.warning(f"Could not draw the report: {error}")
        return result

    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        return with_output_defaults(self._task.args, variables, self._templar.template)

    def _draw_pages(self, result: dict[str, Any], variables: dict[str, Any]) -> None:
        folder = Path(result["report_json"]).parent if result.get("report_json") else None
        if in_fleet(variables):
            member = Member.of(self.arguments(variables), variables)
            failed = bool(result.get("failed"))
            message = str(result.get("msg", "")) if failed and not self._task.no_log else ""
            result["overview"] = str(member.record("failed" if failed else "ok", message, folder))
        if folder:
            result["report"] = str(write_report(folder))
