#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_window
short_description: Open or close a maintenance window
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The two halves of the role C(evenkeel.pve.maintenance_window). Unlike M(evenkeel.pve.ha_stack)
    it checks the cluster first, and notes on the cluster who opened the window and when.
  - Opening needs quorum, a live or unused HA manager, and no migration or backup running. It ends
    when every watchdog is released. If that does not happen in time, HA is armed again.
  - Closing waits until quorum and every node have been stable for three HA rounds, arms HA, and
    checks that each resource is back as it was.
  - Needs Sys.Modify and Sys.Console on C(/).
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: partial
    details: Shows the note, not the state of HA.
  idempotent:
    support: full
options:
  state:
    description: Whether HA is to be disarmed or armed.
    type: str
    required: true
    choices: [open, closed]
  resource_mode:
    description:
      - V(freeze) keeps every HA guest as it is.
      - V(ignore) lets you start, stop and move them by hand.
      - Required to open.
    type: raw
  across_runs:
    description:
      - The window stays open after this playbook run, and C(evenkeel.pve.recover) leaves it alone.
      - Closing then closes any window, whoever opened it. Otherwise only this run's.
    type: bool
    default: false
  absent_nodes:
    description: Nodes that will not be back, so that closing does not wait for them.
    type: raw
  answers:
    description:
      - The role's record of what each node says it is. A node of another cluster is refused.
    type: list
    elements: dict
    default: []
  timeout:
    description: The deadline of each wait, in seconds or with a unit.
    type: raw
    default: 600
"""

EXAMPLES = r"""
- name: Disarm HA for work at the rack
  evenkeel.pve.maintenance_window:
    state: open
    resource_mode: freeze
    across_runs: true

- name: Arm it again
  evenkeel.pve.maintenance_window:
    state: closed
    across_runs: true
"""

RETURN = r"""
opened:
  description: False when somebody else had disarmed HA, so that it is not this run's to arm.
  returned: on opening
  type: bool
claimed:
  description:
    - Whether this run must close the window, with O(state=closed).
    - Also true inside somebody else's disarm. Closing then lets other runs work, and arms nothing.
  returned: on opening
  type: bool
  version_added: 0.2.0
powered_off:
  description: The drained nodes that are off. The window does not wait for them.
  returned: on opening
  type: list
  elements: str
  version_added: 0.2.0
closed:
  description: Whether this task armed HA.
  returned: on closing
  type: bool
unprotected_seconds:
  description: How long the window was open, on the cluster's clock. Null for one that is not ours.
  returned: on closing
  type: int
differences:
  description: The HA guests that ran before the window and are now stopped or elsewhere.
  returned: when HA was armed
  type: list
  elements: str
frozen:
  description: The guests that stay frozen on an absent node. A warning says how to free them.
  returned: when HA was armed
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._analysis.node_commands import Answers
from ..module_utils._model.errors import InputError
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import Options
from ..module_utils._workflows.maintenance.identity import refuse_strangers
from ..module_utils._workflows.maintenance.window import OWNER, open_window
from ..module_utils._workflows.maintenance.window_close import close_window

TIMEOUT = 600
SPEC: dict[str, dict[str, Any]] = {
    "state": {"type": "str", "required": True, "choices": ["open", "closed"]},
    "resource_mode": {"type": "raw"},
    "across_runs": {"type": "bool", "default": False},
    "absent_nodes": {"type": "raw"},
    "answers": {"type": "list", "elements": "dict", "default": []},
    "timeout": {"type": "raw", "default": TIMEOUT},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options = Options(params)
    timeout, across_runs = options.duration("timeout", TIMEOUT), params["across_runs"]
    absent = options.words("absent_nodes")
    if params["state"] == "closed":
        return close_window(session, timeout, absent, whoever_opened=across_runs)
    mode = options.choice("resource_mode", None, ("freeze", "ignore"))
    if mode is None:
        raise InputError(
            "Choose a resource_mode: freeze keeps every HA guest as it is, and ignore lets you"
            " start, stop and move them by hand. There is no default."
        )
    refuse_strangers(session, Answers(result for result in params["answers"] if "rc" in result))
    owner = "disarm" if across_runs else OWNER
    return open_window(session, mode, timeout, owner, lasting=across_runs, absent=absent)


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
