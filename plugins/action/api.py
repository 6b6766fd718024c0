"""Runs our API modules: in the controller's own Python, showing their progress live."""

from __future__ import annotations

import sys
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._operations.controller import PROGRESS_VARIABLE
from ..plugin_utils._progress import live_progress, show

INTERPRETER = "ansible_python_interpreter"


class ActionModule(ActionBase):
    _supports_async = True

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        host = variables.get("inventory_hostname")
        prefix = f"{host}: " if "evenkeel_clusters" in variables.get("group_names", ()) else ""
        arguments = self.arguments(variables)
        on_controller = self._connection.transport == "local"
        if on_controller:
            variables = self._with_own_interpreter(variables)

        if not on_controller or self._task.async_val or self._task.no_log:
            result = self._execute(arguments, variables)
            if not self._task.no_log:
                show(prefix, result.get("progress", ()))
            return result
        environment = self._task.environment
        with live_progress(prefix) as path:
            given = environment if isinstance(environment, list) else [environment or {}]
            self._task.environment = [*given, {PROGRESS_VARIABLE: path}]
            try:
                return self._execute(arguments, variables)
            finally:
                self._task.environment = environment

    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        return dict(self._task.args)

    def _execute(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        in_background = bool(self._task.async_val)
        try:
            return dict(
                self._execute_module(
                    module_args=arguments, task_vars=variables, wrap_async=in_background
                )
            )
        finally:
            if not in_background:
                self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    def _with_own_interpreter(self, variables: dict[str, Any]) -> dict[str, Any]:
        """An inventory that lists localhost would pick the system's Python, without proxmoxer."""
        own = {INTERPRETER: sys.executable}
        delegate = self._task.delegate_to
        if not delegate:
            return {**own, **variables}
        delegated = variables["ansible_delegated_vars"][delegate]
        return {**variables, "ansible_delegated_vars": {delegate: {**own, **delegated}}}
