"""Runs those of our API modules that keep files in the output directory, and draws their pages."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants

from ..module_utils._model.addresses import CONTROLLER
from ..module_utils._operations.module.runner import API_SPEC
from ..plugin_utils._output import in_fleet, with_output_defaults
from ..plugin_utils._report.fleet import Member
from ..plugin_utils._report.pages import write_report
from ..plugin_utils._shared_result import Result, shared_result
from .api import ActionModule as ApiAction

_ADDRESS = ("api_host", "api_port", "api_fingerprint")
_CLUSTER_INFO = "evenkeel.pve.cluster_info"


class ActionModule(ApiAction):
    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        batch = variables.get("ansible_play_batch", ())
        # On another host, the same arguments could reach another cluster.
        here = self._task.delegate_to in CONTROLLER and not self._task.async_val
        if len(batch) < 2 or in_fleet(variables) or not here:
            return self._run_and_draw(variables)
        environment = self._compute_environment_string()  # type: ignore[no-untyped-call]
        arguments = self.arguments(variables)
        # An audit only reads, so it is the same through any node of the cluster.
        is_audit = self.plugin == "cluster_audit"
        address = {key: arguments.pop(key) for key in _ADDRESS if is_audit and key in arguments}
        private = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

        def once(key: object, work: Callable[[], Result]) -> Result:
            request = repr([self._task._uuid, batch, arguments, environment, key])
            return shared_result(private, request, variables["inventory_hostname"], work)

        def identity(at: dict[str, Any]) -> object:
            login = {key: value for key, value in (arguments | at).items() if key in API_SPEC}
            ask = partial(self.call, login | {"gather": ["health"]}, variables, _CLUSTER_INFO)
            return once(("identity", at), ask).get("snapshot", {}).get("identity")

        work = partial(self._run_and_draw, variables)
        first = once("first", lambda: {"address": address, "result": work()})
        if first["address"] != address:
            own = identity(address)
            if own is None or own != identity(first["address"]):
                return once(own or address, work)
        return dict(first["result"])

    def _run_and_draw(self, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().work(variables)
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
