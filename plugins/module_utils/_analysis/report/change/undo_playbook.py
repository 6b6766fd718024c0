"""A back-out as a playbook. It names its cluster and options, so no variable can widen it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import yaml

from ...._model.cluster import Cluster
from .back_out import Invocation, Undoing

_LOCAL = {"delegate_to": "localhost", "connection": "local"}
_CONSENTS = ("allow_restarts", "max_moves", "balancer_on")


class _Template(str):
    """Our own. Braces in any other text stay text."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    is_inert = isinstance(text, _Template) or "{" not in text
    tag = "tag:yaml.org,2002:str" if is_inert else "!unsafe"
    return dumper.represent_scalar(tag, str(text), None if text.isprintable() else '"')


_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(str, _text)


def render_undoing(undoing: Undoing, cluster: Cluster, run: Invocation) -> str:
    play = {
        "name": "Back the change out",
        "hosts": run.host or "localhost",
        "gather_facts": False,
        "module_defaults": {
            "group/evenkeel.pve.api": _Template("{{ evenkeel_api | default({}, true) }}")
        },
        "vars": {"__cluster": {"name": cluster.name, "identity": cluster.identity}},
        "tasks": [*_identifying(), *(_task(*task, run) for task in undoing.tasks)],
    }
    return yaml.dump(
        [play],
        Dumper=_Dumper,
        explicit_start=True,
        sort_keys=False,
        allow_unicode=True,
        width=math.inf,
    )


def _identifying() -> list[dict[str, Any]]:
    same = [
        "__read.snapshot.name | default(none) == __cluster.name",
        "__cluster.identity in [none, __read.snapshot.identity | default(none)]"
        " or evenkeel_same_cluster | default(false) | bool",
    ]
    refusal = "This is for another cluster. After a new CA, set evenkeel_same_cluster=true."
    return [
        {
            "name": "Read the cluster",
            "evenkeel.pve.cluster_info": {"gather": ["health"]},
            **_LOCAL,
            "register": "__read",
        },
        {
            "name": "Refuse another cluster",
            "ansible.builtin.assert": {"that": same, "fail_msg": refusal, "quiet": True},
        },
    ]


def _task(name: str, module: str, options: Mapping[str, Any], run: Invocation) -> dict[str, Any]:
    if module == "policy_apply":
        consents = {
            key: _Template(f"{{{{ evenkeel_{key} | default(omit) }}}}") for key in _CONSENTS
        }
        options = {**options, **consents}
    options = {**options, "output_dir": run.output_dir}
    return {"name": name, f"evenkeel.pve.{module}": options, **_LOCAL}
