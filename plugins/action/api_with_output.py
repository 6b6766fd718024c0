"""Runs those of our API modules that keep files in the output directory, and draws their pages."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._model.errors import EvenkeelError
from ..plugin_utils._output import with_output_defaults
from ..plugin_utils._report.pages import write_report
from .api import ActionModule as ApiAction


class ActionModule(ApiAction):
    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        try:
            if saved := result.get("report_json"):
                result["report"] = str(write_report(Path(saved).parent))
        except EvenkeelError as error:
            # The module's work is done, and what follows it (arming HA, say) must still run.
            self._display.warning(str(error))
        return result

    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        return with_output_defaults(self._task.args, variables, self._templar.template)
