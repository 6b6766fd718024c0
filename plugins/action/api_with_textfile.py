"""Runs cluster_metrics: gives it the controller's paths, and keeps a fleet's files apart."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError

from ..module_utils._model.errors import InputError
from ..module_utils._operations.files.textfile import Textfile, host_of
from ..plugin_utils._output import FLEET, absolute, in_fleet, with_output_defaults
from .api import ActionModule as ApiAction

# The playbook's variables, by the option that each one sets.
_VARIABLES = {
    "textfile": "monitor_textfile",
    "host": "monitor_host",
    "cluster_label": "monitor_cluster",
}


class ActionModule(ApiAction):
    def arguments(self, variables: dict[str, Any]) -> dict[str, Any]:
        own = with_output_defaults(self._task.args, variables, self._templar.template)
        own = _with_absolute_textfile(own)
        if own.get("cluster_label"):
            own["cluster_label"] = str(own["cluster_label"])  # YAML reads 2026 as a number
        if in_fleet(variables):
            for host in variables["groups"][FLEET]:
                if host != variables["inventory_hostname"]:
                    _refuse_sharing(own, host, variables["hostvars"][host])
        return own


def _with_absolute_textfile(arguments: dict[str, Any]) -> dict[str, Any]:
    given = str(arguments.get("textfile") or "").strip()
    if not given or host_of(arguments) != "localhost":
        return arguments
    return {**arguments, "textfile": f"{absolute(given)}{'/' if given.endswith('/') else ''}"}


def _refuse_sharing(own: Mapping[str, Any], host: str, variables: Mapping[str, Any]) -> None:
    clash = ""
    # A mistake in another cluster's variables is told in that cluster's own task.
    with suppress(AnsibleError, InputError):
        other = {option: variables.get(name) for option, name in _VARIABLES.items()}
        label = other["cluster_label"] = str(other["cluster_label"] or "").strip() or host
        other = _with_absolute_textfile({**other, "output_dir": own["output_dir"]})
        textfile = Textfile.of(own, own["cluster_label"])
        if label == own["cluster_label"]:
            clash = f"the label {label}. Set monitor_cluster for each host, or not at all"
        elif Textfile.of(other, label) == textfile:
            clash = (
                f"the file {textfile.path}. Set monitor_textfile to a directory, with a slash at"
                " its end, and each cluster gets a file of its own"
            )
    if clash:
        raise AnsibleActionFail(f"This cluster and {host} would share {clash}.")
