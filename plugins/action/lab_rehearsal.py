"""Runs a rehearsal on the controller, and shows it as it goes."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import Any

from ..module_utils._model.errors import EvenkeelError, InputError
from ..module_utils._policy.options import Options
from ..module_utils._policy.values import read_number
from ..plugin_utils._action import Action
from ..plugin_utils._output import in_fleet, with_output_defaults
from ..plugin_utils._progress import show
from ..plugin_utils._rehearsal import SETTINGS, rehearse

ROUND_SECONDS = 0.05
SPEC = {
    "snapshot": {"type": "dict", "required": True},
    "policy": {"type": "raw", "required": True},
    "round_seconds": {"type": "raw", "default": ROUND_SECONDS},
    "output_dir": {"type": "path"},
}


class ActionModule(Action):
    _requires_connection = False

    def work(self, variables: dict[str, Any]) -> dict[str, Any]:
        _validation, options = self.validate_argument_spec(SPEC)  # type: ignore[no-untyped-call]
        try:
            return {"changed": False, **self._rehearse(options, variables)}
        except (EvenkeelError, OSError) as error:
            return {"failed": True, "msg": f"Cannot rehearse. {error}"}

    def _rehearse(self, options: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        round_seconds = Options(options).read("round_seconds", ROUND_SECONDS, read_number)
        if not round_seconds:
            raise InputError("round_seconds: with 0 the lab's clock stands still. Use 0.05.")
        template = self._templar.template
        parent = Path(
            with_output_defaults(options, variables, template)["output_dir"], "rehearsals"
        )
        parent.mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        prefix = f"{variables['inventory_hostname']}: " if in_fleet(variables) else ""
        ended_well = rehearse(
            options["snapshot"],
            options["policy"],
            {name: template(variables[name]) for name in SETTINGS if name in variables},
            directory,
            lambda line: show(f"{prefix}lab | ", [line] if line else []),
            round_seconds=round_seconds,
            check_mode=bool(self._task.check_mode),
        )
        report = next(directory.glob("*/report.html"), None)
        where = f"The cluster itself was not changed. See {report or directory}"
        result = {"directory": str(directory), **({"report": str(report)} if report else {})}
        if not ended_well:
            return {**result, "failed": True, "msg": f"The rollout failed in the lab. {where}"}
        show(prefix, [f"The rollout succeeded in the lab. {where}"])
        return result
