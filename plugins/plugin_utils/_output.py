"""Defaults for `output_dir` and `cluster_label` that only the controller knows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..module_utils._operations.output import DEFAULT_OUTPUT_DIR


def with_output_defaults(
    arguments: Mapping[str, Any], variables: Mapping[str, Any], template: Callable[[Any], Any]
) -> dict[str, Any]:
    given = arguments.get("output_dir") or template(variables.get("evenkeel_output_dir", ""))
    # A module runs in the playbook's directory, which for ours is inside the collection.
    directory = Path(str(given or "").strip() or DEFAULT_OUTPUT_DIR).expanduser().absolute()
    filled = {**arguments, "output_dir": str(directory)}
    # Two clusters of a fleet may bear the same name; their inventory hosts cannot.
    if "evenkeel_clusters" in variables.get("group_names", ()):
        filled["cluster_label"] = arguments.get("cluster_label") or variables["inventory_hostname"]
    return filled
