#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drill_step
short_description: "Role step: run one phase of the failover drills"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The role C(evenkeel.pve.drill) calls this between the tasks that need a shell or a power
    switch. Use the role for live drills; O(phase=end) alone simulates them all.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.approval
  - evenkeel.pve.drills
attributes:
  check_mode:
    support: full
    details: It makes the refusals of a live run, and simulates every drill.
  diff_mode:
    support: full
  idempotent:
    support: none
    details: A live drill is meant to be repeated.
options:
  phase:
    description:
      - V(begin) refuses drills that are unsafe on this cluster, and pauses the balancer.
      - V(end) ends that pause, and simulates the drills that did not run live.
    type: str
    required: true
    choices: [begin, drained, window, before_loss, after_loss, after_return, balance, rollback, end]
  drain:
    description: For O(phase=drained), the result of the role C(evenkeel.pve.rolling_maintenance).
    type: dict
  simulate:
    description: Whether O(phase=end) simulates the other drills.
    type: bool
    default: true
  rollout_state:
    description: The rollout's state, for the rollback drill, if it is not in the output directory.
    type: raw
"""

EXAMPLES = r"""
- name: Forecast every drill for pve2
  evenkeel.pve.drill_step:
    phase: end
    exercise: {node: pve2}
"""

RETURN = r"""
exercise:
  description: To be handed to the next phase.
  returned: always
  type: dict
live:
  description: The drills that run live, in order.
  returned: always
  type: list
  elements: str
outcomes:
  description: Each drill so far, with its C(name), C(status) and C(summary).
  returned: after a drill, and with O(phase=end)
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import run_module
from ..module_utils._workflows.approval import APPROVAL_SPEC
from ..module_utils._workflows.rollout.drills import PHASES, run_drill
from ..module_utils._workflows.rollout.options import DRILLS_SPEC

SPEC: dict[str, dict[str, Any]] = {
    "phase": {"type": "str", "required": True, "choices": list(PHASES)},
    "drain": {"type": "dict"},
    "simulate": {"type": "bool", "default": True},
    "rollout_state": {"type": "raw"},
    **DRILLS_SPEC,
    **OUTPUT_SPEC,
    **APPROVAL_SPEC,
}


def main() -> None:
    run_module(run_drill, SPEC, required_if=[("phase", "drained", ["drain"])])


if __name__ == "__main__":
    main()
