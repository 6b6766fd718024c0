#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_step
short_description: "Role step: take a gated step of the load balancer's rollout"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Takes one of the eight steps if it is due, and says why not if it is not. The role
    C(evenkeel.pve.rollout) calls it for each, and runs the live drills.
  - Keeps C(state.json) and the report in the output directory.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.approval
  - evenkeel.pve.drills
attributes:
  check_mode:
    support: full
    details: Without O(step), it prints the writes and the moves of all steps. It saves no state.
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  step:
    description: The step. Without it, every step that is due, with the drills simulated.
    type: int
    choices: [1, 2, 3, 4, 5, 6, 7, 8]
  steps:
    description: The steps that this run may take, such as V(1-3). By default all.
    type: raw
  rollout_state:
    description: The state that an earlier run published, as a mapping, as JSON, or as a path.
    type: raw
  wait:
    description: Whether to wait for an observation to end, instead of saying when to run again.
    type: raw
  require_done:
    description: Whether to fail when a step is left observing.
    type: raw
  balancer_on:
    description: Whether to go on after an emergency stop, or after somebody else's "off".
    type: raw
  allow_restarts:
    description:
      - Whether a rule may relocate a running container, and whether a container that the policy
        gives C(auto_rebalance=true) is released.
    type: raw
  max_moves:
    description: The most guests that the policy's rules may move. By default 10.
    type: raw
  tune:
    description: Whether to replay guests' history to choose settings. By default up to 500 guests.
    type: raw
  upgrade:
    description: Whether a node older than 9.2 makes step 1 return RV(upgrade_due), and not fail.
    type: raw
  upgrade_remaining_guests:
    description: As for the role C(evenkeel.pve.upgrade), to name that upgrade's guests in a plan.
    type: raw
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Check the cluster, enrol the guests pinned and write the rules
  evenkeel.pve.rollout_step:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    steps: 1-3
"""

RETURN = r"""
rollout:
  description: Where the rollout stands.
  returned: outside check mode
  type: dict
  contains:
    step:
      description: The first step that is not done; 8 when all are.
      type: int
    done:
      description: Whether every step in O(steps) is done.
      type: bool
    finished:
      description: Whether all eight are done.
      type: bool
    observing:
      description: Whether an observation is under way.
      type: bool
    run_again_at:
      description: When that observation ends, in seconds since 1970 on the cluster's clock.
      type: int
summary:
  description: Where the rollout stands, for people.
  returned: outside check mode
  type: str
  version_added: 0.2.0
run_again_after:
  description: When the observation ends, in the cluster's time zone.
  returned: by a step that is left observing
  type: str
  version_added: 0.2.0
outcomes:
  description: Each drill, with its C(name), C(status) and C(summary).
  returned: by step 8
  type: list
  elements: dict
  version_added: 0.2.0
published:
  description:
    - For M(ansible.builtin.set_stats). Outside check mode C(evenkeel_state) and
      C(evenkeel_rollout), and C(evenkeel_plan) with a new plan.
  returned: when there is any
  type: dict
writes:
  description: The writes that were made, or in check mode would be.
  returned: when there are any
  type: list
  elements: dict
findings:
  description: The findings that made a gate fail.
  returned: when a gate failed on findings
  type: list
  elements: dict
upgrade_due:
  description: Whether the nodes must be upgraded before step 1 can pass.
  returned: success
  type: bool
live_drills_due:
  description: Whether step 8 is next, and drills are named to run live.
  returned: success
  type: bool
report:
  description: The path of C(report.html).
  returned: outside check mode, and with a new plan
  type: str
plan_file:
  description: The path of the plan that was saved for approval.
  returned: in check mode without O(step), and by step 2 when O(steps) ends there
  type: str
  version_added: 0.2.0
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import run_module
from ..module_utils._workflows.approval import APPROVAL_SPEC
from ..module_utils._workflows.rollout.options import DRILLS_SPEC
from ..module_utils._workflows.rollout.run import run_steps

SPEC: dict[str, dict[str, Any]] = {
    "step": {"type": "int", "choices": [1, 2, 3, 4, 5, 6, 7, 8]},
    "steps": {"type": "raw"},
    "rollout_state": {"type": "raw"},
    "wait": {"type": "raw"},
    "require_done": {"type": "raw"},
    "balancer_on": {"type": "raw"},
    "allow_restarts": {"type": "raw"},
    "max_moves": {"type": "raw"},
    "tune": {"type": "raw"},
    "upgrade": {"type": "raw"},
    "upgrade_remaining_guests": {"type": "raw"},
    **DRILLS_SPEC,
    **OUTPUT_SPEC,
    **APPROVAL_SPEC,
}


def main() -> None:
    run_module(run_steps, SPEC)


if __name__ == "__main__":
    main()
