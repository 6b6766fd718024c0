"""Runs those of our API modules that keep files in the output directory, and draws their pages."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants

from ..plugin_utils._output import in_fleet, with_output_defaults
from ..plugin_utils._play import CONTROLLER
from ..plugin_utils._report.fleet import Member
from ..plugin_utils._report.pages import write_report
from ..plugin_utils._shared_result import shared_result
from .api import ActionModule as ApiAction


class ActionModule(ApiAction):
    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        variables = task_vars or {}
        batch = variables.get("ansible_play_batch", ())
        # On another host, the same arguments could reach another cluster.
        here = self._task.delegate_to in CONTROLLER and not self._task.async_val
        if len(batch) < 2 or in_fleet(variables) or not here:
            return self._run_and_draw(tmp, variables)
        environment = self._compute_environment_string()  # type: ignore[no-untyped-call]
        request = repr([self._task._uuid, batch, self.arguments(variables), environment])
        work = partial(self._run_and_draw, tmp, variables)
        private = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        return shared_result(private, request, variables["inventory_hostname"], work)

    def _run_and_draw(self, tmp: Any, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().run(tmp, variables)
        try:
            self._draw_pages(result, variables)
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
