"""Ends a playbook with a few lines for each cluster of the batch, whether it failed or not."""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils._output import in_fleet
from ..plugin_utils._play import LOCKSTEP
from ..plugin_utils._progress import show
from ..plugin_utils._summary.call_log import CallLog
from ..plugin_utils._summary.lines import SUMMARIES, cluster_lines, fleet_lines
from ..plugin_utils._summary.run import Run

SPEC = {"playbook": {"type": "str", "required": True, "choices": sorted(SUMMARIES)}}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _validation, options = self.validate_argument_spec(SPEC)  # type: ignore[no-untyped-call]
        variables, self._playbook = task_vars or {}, options["playbook"]
        self._lines: list[str] = []
        everyone, alive = variables["ansible_play_hosts_all"], set(variables["ansible_play_hosts"])
        failed = [host for host in everyone if host not in alive]
        try:
            if in_fleet(variables):
                self._tell_fleet(variables, failed)
            else:
                self._tell_cluster(variables, "", failed)
        except Exception as error:
            # The work is done, and the exit code must say how that went.
            self._display.warning(f"Could not sum up the run: {type(error).__name__}: {error}")
        return {"changed": False, "lines": self._lines}

    def _tell_fleet(self, variables: dict[str, Any], failed: list[str]) -> None:
        if self._task.get_play().strategy.rpartition(".")[2] not in LOCKSTEP:
            # Each host gets here in its own time.
            host = variables["inventory_hostname"]
            self._tell_cluster(variables, host, failed)
            return
        everyone = list(variables["ansible_play_hosts_all"])
        # Ansible restricts the inventory to the batch. No variable has its failed hosts.
        inventory = self._task.get_variable_manager()._inventory
        restricted = {host.name for host in inventory.get_hosts()}
        batch = [host for host in everyone if host in restricted]
        # Failures last, where they are seen.
        in_order = sorted(batch, key=failed.__contains__)
        runs = [self._tell_cluster(variables, host, failed) for host in in_order]
        end = everyone.index(batch[-1]) + 1
        done = [host for host in everyone[:end] if host not in failed]
        waiting = [host for host in everyone[end:] if host not in failed]
        lines = fleet_lines(done, failed, waiting, goes_on=not set(batch) <= set(failed))
        overview = next(filter(None, (run.value("overview") for run in runs)), None)
        self._tell("", lines + [f"The overview is {overview}"] * bool(overview), bool(failed))

    def _tell_cluster(self, variables: dict[str, Any], host: str, failed: list[str]) -> Run:
        own = [one for one in failed if host in ("", one)]
        run = Run(CallLog(variables, host).take(), own, bool(self._task.check_mode))
        self._tell(f"{host}: " if host else "", cluster_lines(self._playbook, run), run.failed)
        return run

    def _tell(self, prefix: str, lines: list[str], failed: bool) -> None:
        self._lines += (prefix + line for line in lines)
        show(prefix, lines, getattr(constants, "COLOR_ERROR" if failed else "COLOR_HIGHLIGHT"))
