"""What only the controller knows about a module's files: where paths start, and the label."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._operations.files.output import DEFAULT_OUTPUT_DIR, names_a_file

FLEET = "evenkeel_clusters"


def in_fleet(variables: Mapping[str, Any]) -> bool:
    return FLEET in variables.get("group_names", ())


def with_output_defaults(
    arguments: Mapping[str, Any], variables: Mapping[str, Any], template: Callable[[Any], Any]
) -> dict[str, Any]:
    given = arguments.get("output_dir") or template(variables.get("evenkeel_output_dir", ""))
    filled = {**arguments, "output_dir": absolute(given) or absolute(DEFAULT_OUTPUT_DIR)}
    for key in arguments.keys() & {"dest", "snapshot_file", "plan_file"}:
        filled[key] = absolute(arguments[key])
    if isinstance(approval := arguments.get("approval"), Mapping):
        filled["approval"] = {**approval, "plan_file": absolute(approval.get("plan_file"))}
    if names_a_file(arguments.get("rollout_state")):
        filled["rollout_state"] = absolute(arguments["rollout_state"])
    # Two clusters of a fleet may bear the same name; their inventory hosts cannot.
    if in_fleet(variables):
        filled["cluster_label"] = arguments.get("cluster_label") or variables["inventory_hostname"]
    return filled


def absolute(path: object) -> str | None:
    """A module runs in the playbook's directory, which for ours is inside the collection."""
    text = str(path or "").strip()
    return os.path.abspath(os.path.expanduser(os.path.expandvars(text))) if text else None
