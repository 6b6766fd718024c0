"""Runs those of our API modules that keep files in the output directory."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._output import with_output_defaults
from .api import ActionModule as ApiAction


class ActionModule(ApiAction):
    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        return with_output_defaults(self._task.args, variables, self._templar.template)
