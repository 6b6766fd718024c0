"""What all our action plugins do with a result: keep it for the summary, and fail briefly."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ._summary.call_log import CallLog, errors_logged
from ._summary.run import HIDDEN, Call
from ._work_file import is_ours

_STEP_OPTIONS = ("step", "phase", "state")


class Action(ActionBase):
    @abstractmethod
    def work(self, variables: dict[str, Any]) -> dict[str, Any]: ...

    @property
    def plugin(self) -> str:
        """The module that the task names. In ansible-core 2.18, `resolved_action` is not that."""
        return str(self._task.action).rpartition(".")[2]

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task, variables = self._task, task_vars or {}
        if task.no_log:
            CallLog.of_task(variables).add(Call(HIDDEN, "", {}))
        # Such a task may succeed although its module fails, or must not be seen.
        if task.no_log or task.failed_when or task.until or task.retries or task.async_val:
            return self.work(variables)
        with errors_logged(self.plugin, variables):
            result = self.work(variables)
        if not (result.get("failed") and task.ignore_errors):
            step = next((task.args[key] for key in _STEP_OPTIONS if key in task.args), "")
            CallLog.of_task(variables).add(Call(self.plugin, str(step), result))
        crashed = "module_stderr" in result
        is_brief = not (crashed or task.loop or self._display.verbosity)
        if result.get("failed") and is_brief and not _is_rescued_by_its_author(task):
            # A callback prints the very result that is registered. Only of `debug` does it print
            # the message alone, and it asks this copy of the task, whose work is done.
            task.action = "ansible.builtin.debug"
        return result


def _is_rescued_by_its_author(task: Any) -> bool:
    """A user's `rescue` may ask `ansible_failed_task.action` which of their tasks has failed."""
    if is_ours(Path(task.get_path().rpartition(":")[0])):
        return False
    while task := task._parent:
        if getattr(task, "rescue", None):
            return True
    return False
