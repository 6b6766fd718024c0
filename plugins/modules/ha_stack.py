#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_stack
short_description: Arm or disarm HA for the whole cluster
description:
  - Disarming releases every watchdog, so that work on the cluster network fences no node.
    Nothing is recovered meanwhile, and Proxmox never arms HA again by itself.
  - Waits until the cluster has reached the state. Needs Proxmox VE 9.2.
  - The role C(evenkeel.pve.maintenance_window) wraps this in checks, and arms HA after a failure.
author: The evenkeel.pve maintainers (!UNKNOWN)
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  state:
    description:
      - The state to reach.
    type: str
    required: true
    choices: [armed, disarmed]
  resource_mode:
    description:
      - Required to disarm. With V(freeze), HA resources stay as they are and commands for them
        wait. With V(ignore), they can be started, stopped and moved like guests outside HA.
      - The task fails when HA is already disarmed in the other mode.
    type: str
    choices: [freeze, ignore]
  timeout:
    description:
      - How long to wait, in seconds or with a unit, such as V(30m).
    type: raw
    default: 300
"""

EXAMPLES = r"""
- name: Disarm HA
  evenkeel.pve.ha_stack:
    state: disarmed
    resource_mode: freeze

- name: Arm it again
  evenkeel.pve.ha_stack:
    state: armed
"""

RETURN = r"""
state:
  description: The state reached; in check mode, the one that would be.
  returned: success
  type: str
  sample: disarmed
resource_mode:
  description: What the resources do meanwhile. Null when HA is armed.
  returned: success
  type: str
  sample: freeze
"""

from typing import Any

from ..module_utils._operations.commands.arming import arm, disarm, read_stack
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._policy.options import Options

TIMEOUT = 300
SPEC: dict[str, dict[str, Any]] = {
    "state": {"type": "str", "required": True, "choices": ["armed", "disarmed"]},
    "resource_mode": {"type": "str", "choices": ["freeze", "ignore"]},
    "timeout": {"type": "raw", "default": TIMEOUT},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    timeout = Options(params).duration("timeout", TIMEOUT)
    before = read_stack(session)
    if params["state"] == "disarmed":
        after = {"state": "disarmed", "resource_mode": params["resource_mode"]}
        changed = disarm(session, params["resource_mode"], timeout)
    else:
        after = {"state": "armed", "resource_mode": None}
        changed = arm(session, timeout)
    was = {"state": before.armed_state, "resource_mode": before.resource_mode}
    diff = {"diff": {"before": was, "after": after}} if changed else {}
    return {"changed": changed, **after, **diff}


def main() -> None:
    run_module(run, SPEC, required_if=[("state", "disarmed", ["resource_mode"])])


if __name__ == "__main__":
    main()
