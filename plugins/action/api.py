"""Runs our API modules: in the controller's own Python, showing their progress live."""

from __future__ import annotations

import gc
import os
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from ansible import constants
from ansible.plugins.loader import connection_loader

from ..module_utils._model.addresses import CONTROLLER
from ..module_utils._operations.module.environment import (
    HOST_VARIABLE,
    INVENTORY_VARIABLE,
    MEMORY_VARIABLE,
    PROGRESS_VARIABLE,
    RUN_VARIABLE,
    RUN_VARIABLES,
)
from ..module_utils._operations.module.run_id import run_of
from ..plugin_utils._action import Action
from ..plugin_utils._progress import live_progress, show

INTERPRETER = "ansible_python_interpreter"


class ActionModule(Action):
    _supports_async = True

    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        return self.call(self.arguments(variables), variables)

    def call(
        self, arguments: dict[str, Any], variables: dict[str, Any], module: str | None = None
    ) -> dict[str, Any]:
        """The task's own module, unless another is named."""
        in_fleet = "evenkeel_clusters" in variables.get("group_names", ())
        prefix = f"{variables.get('inventory_hostname')}: " if in_fleet else ""
        execute = partial(self._execute, module, arguments)
        on_controller = self._stay_on_controller()
        if on_controller:
            variables = self._with_own_interpreter(variables)
        environment = {RUN_VARIABLE: _run_name(variables), **self._run_settings(variables)}
        environment |= _inventory_of(variables, in_fleet)
        if on_controller:
            # Ansible makes this directory for the run, and removes it afterwards.
            environment[MEMORY_VARIABLE] = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        if in_fleet:
            # The shell's host or token is one cluster's, and must never reach another.
            environment |= {name: "" for name in os.environ if name.startswith("PROXMOX_")}

        if on_controller and not self._task.async_val and not self._task.no_log:
            with live_progress(prefix) as path:
                return execute(variables, environment | {PROGRESS_VARIABLE: path})
        result = execute(variables, environment)
        if not self._task.no_log:
            show(prefix, result.get("progress", ()))
        return result

    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        return dict(self._task.args)

    def _run_settings(self, variables: dict[str, Any]) -> dict[str, str]:
        given = {name: self._templar.template(variables.get(name)) for name in RUN_VARIABLES}
        return {name.upper(): "" if value is None else str(value) for name, value in given.items()}

    def _execute(
        self,
        module: str | None,
        arguments: dict[str, Any],
        variables: dict[str, Any],
        environment: dict[str, str],
    ) -> dict[str, Any]:
        in_background = bool(self._task.async_val)
        own = self._task.environment
        self._task.environment = [environment, *(own if isinstance(own, list) else [own or {}])]
        # Packing the module makes much garbage. Each collection would also go through all that
        # this worker has inherited, which lasts until it ends with its task.
        gc.freeze()
        try:
            return dict(
                self._execute_module(
                    module, module_args=arguments, task_vars=variables, wrap_async=in_background
                )
            )
        finally:
            self._task.environment = own
            if not in_background:
                self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    def _stay_on_controller(self) -> bool:
        """Inventory variables outrank a task's keywords, and those on `all` reach localhost too."""
        # The task's own words: Ansible may have replaced its attributes with what is in effect.
        written = self._task.get_ds() or {}
        meant_local = self._task.delegate_to in CONTROLLER and written.get("connection") == "local"
        if meant_local and self._connection.transport != "local":
            self._connection = connection_loader.get("local", self._play_context)
        if self._connection.transport != "local":
            return False
        # The API needs no root, and sudo would drop the PROXMOX_ variables.
        if not written.get("become"):
            self._connection.become = None
        return True

    def _with_own_interpreter(self, variables: dict[str, Any]) -> dict[str, Any]:
        """An inventory that lists localhost would pick the nodes' Python, without proxmoxer."""
        is_forced = INTERPRETER in self._task.get_variable_manager().extra_vars
        own_is_best = not is_forced and find_spec("proxmoxer") is not None

        def chosen(given: dict[str, Any]) -> dict[str, Any]:
            keep = INTERPRETER in given and not own_is_best
            return given if keep else {**given, INTERPRETER: sys.executable}

        delegate = self._task.delegate_to
        if not delegate:
            return chosen(variables)
        delegated = chosen(variables["ansible_delegated_vars"][delegate])
        return {**variables, "ansible_delegated_vars": {delegate: delegated}}


def _inventory_of(variables: dict[str, Any], in_fleet: bool) -> dict[str, str]:
    """For the commands in a report. Ansible names its default inventory even if there is none."""
    sources = map(str, variables.get("ansible_inventory_sources") or ())
    given = (quote(one) for one in sources if "," in one or os.path.exists(one))
    host = str(variables["inventory_hostname"]) if in_fleet else ""
    return {INVENTORY_VARIABLE: " ".join(given), HOST_VARIABLE: quote(host)}


def _run_name(variables: dict[str, Any]) -> str:
    """This is a worker, forked by ansible-playbook. Under AWX, the job is named too."""
    ids = {"workflow": variables.get("awx_workflow_job_id"), "job": variables.get("awx_job_id")}
    named = (f"{kind}{number}" for kind, number in ids.items() if str(number).isdigit())
    return "-".join([run_of(os.getppid()), *named])
