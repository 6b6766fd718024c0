"""Reads the play for the maintenance roles. Only an action plugin can see its keywords."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..module_utils._model.errors import EvenkeelError, InputError
from ..module_utils._policy.values import is_blank, read_list, split_words
from ..plugin_utils._action import Action
from ..plugin_utils._play import Member, Play, rolling_members, window_workers
from ..plugin_utils._work_file import find_work, vet_work

SPEC = {
    "work": {"type": "str", "required": True, "choices": ["window", "rolling"]},
    "tasks": {"type": "str"},
    "nodes": {"type": "raw"},
    "group": {"type": "str", "default": "evenkeel_nodes"},
}


class ActionModule(Action):
    _requires_connection = False

    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        _validation, options = self.validate_argument_spec(SPEC)  # type: ignore[no-untyped-call]
        try:
            return {"changed": False, **self._cast(options, variables)}
        except EvenkeelError as error:
            return {"failed": True, "msg": str(error)}

    def _cast(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        play = self._play(options["group"], variables)
        if options["work"] == "rolling":
            members = rolling_members(play, read_list(options["nodes"], "nodes"))
            workers = [member.worker for member in members]
        else:
            if is_blank(options["tasks"]) and options["tasks"] is not None:
                raise InputError(
                    "Name the file with the window's tasks in maintenance_window_tasks."
                )
            workers = window_workers(play)
            members = [Member(play.nodes[h], h, h) for h in workers if h in play.nodes]
        tasks = ""
        if not is_blank(options["tasks"]):
            path = find_work(options["tasks"].strip(), variables)
            vet_work(path, self._task)
            tasks = str(path)
        return {
            "members": list(map(asdict, members)),
            "workers": workers,
            "tasks": tasks,
            "check_mode": bool(self._task.check_mode),
        }

    def _play(self, group: str, variables: Mapping[str, Any]) -> Play:
        play, hostvars = self._task.get_play(), variables["hostvars"]
        inventory = self._task.get_variable_manager()._inventory

        def matching(pattern: object, *, limited: bool) -> list[str]:
            found = inventory.get_hosts(pattern, not limited, ignore_restrictions=True)
            return [host.name for host in found]

        def node_name(host: str) -> str:
            own = hostvars[host]
            return str(own.get("evenkeel_node_name") or own["inventory_hostname_short"])

        hosts = list(variables["ansible_play_hosts_all"])
        members = variables["groups"].get(group, [])
        written = [play.hosts] if isinstance(play.hosts, str) else play.hosts
        clusters = variables["groups"].get("evenkeel_clusters", [])
        apis = [hostvars[host].get("evenkeel_api") for host in hosts if host not in clusters]
        return Play(
            host=variables["inventory_hostname"],
            patterns=[word for pattern in written for word in split_words(pattern)],
            written=matching(play.hosts, limited=False),
            hosts=hosts,
            alive=list(variables["ansible_play_batch"]),
            strategy=play.strategy,
            serial=len(variables["ansible_play_batch"]) < len(hosts) and bool(play.serial),
            clusters=clusters,
            group=group,
            nodes={host: node_name(host) for host in members},
            within_limit=matching(group, limited=True) if members else [],
            apis=len({repr(api) for api in apis if api}),
        )
