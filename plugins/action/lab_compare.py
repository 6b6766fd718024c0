"""The module reads the cluster; the lab, which only the controller has, is asked here."""

from __future__ import annotations

from typing import Any

from ..module_utils._model.phrases import listing
from ..plugin_utils._lab_check import compare
from ..plugin_utils._output import in_fleet
from ..plugin_utils._progress import show
from .api import ActionModule as ApiAction


class ActionModule(ApiAction):
    _supports_async = False

    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().work(variables)
        if result.get("failed"):
            return result
        outcome = compare(result.pop("snapshot"), result.pop("shapes"))
        found, forbidden = outcome["differences"], outcome["forbidden"]
        lines = [
            f"Replies compared: {len(outcome['compared'])}. Differences: {len(found)}.",
            *found,
        ]
        if forbidden:
            lines.append(f"This login may not read {listing(forbidden)}.")
        show(f"{variables['inventory_hostname']}: " if in_fleet(variables) else "", lines)
        return {**result, **outcome}
