"""Enters a cluster in the fleet overview, also when no later task gets as far as its module."""

from __future__ import annotations

import re
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.loader import lookup_loader

from ..module_utils._model.errors import EvenkeelError
from ..module_utils._model.phrases import listing
from ..plugin_utils._action import Action
from ..plugin_utils._output import FLEET, in_fleet, with_output_defaults
from ..plugin_utils._progress import show
from ..plugin_utils._report.fleet import Member

_UNFINISHED = "Still running, or stopped before it reached the cluster; see the playbook's output."


class ActionModule(Action):
    _requires_connection = False
    _VALID_ARGS = frozenset(["output_dir"])

    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        if not in_fleet(variables):
            raise AnsibleActionFail(f"This task is for the hosts of the group {FLEET}.")
        arguments = with_output_defaults(self._task.args, variables, self._templar.template)
        member = Member.of(arguments, variables)
        problem = _shared_folder(member) or self._unusable(variables)
        try:
            overview = member.record("failed" if problem else "no result", problem or _UNFINISHED)
        except EvenkeelError as error:
            return {"failed": True, "msg": str(error)}
        if member.host == variables["ansible_play_hosts_all"][0]:
            show("", [f"Fleet overview: {overview}"])
        failure = {"failed": True, "msg": problem} if problem else {}
        return {"changed": False, "overview": str(overview), **failure}

    def _unusable(self, variables: dict[str, Any]) -> str | None:
        try:
            self._templar.template(variables.get("evenkeel_api"))
        except AnsibleError as error:
            # Ansible's whole message may quote the mapping, secret included.
            undefined = re.search(r"'\w+' is undefined|has no attribute '\w+'", str(error))
            cause = undefined[0] if undefined else "a lookup or a vaulted value in it fails"
            return f"Cannot read this host's evenkeel_api: {cause}."
        try:
            lookup = lookup_loader.get(
                "evenkeel.pve.policy", loader=self._loader, templar=self._templar
            )
            lookup.run([], variables)
        except AnsibleError as error:
            return str(error)
        return None


def _shared_folder(member: Member) -> str | None:
    """Two clusters in one folder would overwrite each other's baseline."""
    own = member.folder_of(member.host)
    sharing = [host for host in member.hosts if member.folder_of(host) == own]
    if len(sharing) == 1:
        return None
    return f"The hosts {listing(sharing)} would share the folder {own}. Rename all but one."
