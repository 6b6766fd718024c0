#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_rollback
short_description: Stop the balancer now, or take a rollout back to its baseline
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Going back to the baseline reverts the rollout's own writes that are still in place, the
    balancer first. It never changes a power state, and lists what it skips.
notes:
  - It skips a resource, rule or C(crs) key that somebody has edited since. Their edit wins.
  - It skips a guest that was deleted or renamed, since its id may belong to another guest now.
  - It skips a resource in somebody else's rule, since removing it would edit that rule.
  - It skips a guest whose node is down, since only HA would start it again. Roll back again once
    that guest runs.
  - It skips the strict rule of a guest that stays in HA, which could otherwise be recovered where
    it cannot start.
  - It skips a rule that Proxmox would now refuse, or that would restart a container.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  to:
    description:
      - V(baseline), the default, needs the rollout's state.
      - V(balancer) is the emergency stop. It needs no state, and our playbooks honour it until
        one is given C(evenkeel_balancer_on=true).
    type: str
  rollout_state:
    description: The state that the rollout published, as a mapping, as JSON, or as a path.
    type: raw
  balancer_on:
    description: Whether to switch the balancer on again at the end, if the baseline had it on.
    type: raw
  timeout:
    description: The longest wait for HA to settle, in seconds or as V(30m), the default.
    type: raw
"""

EXAMPLES = r"""
- name: Switch the balancer off now
  evenkeel.pve.rollout_rollback:
    to: balancer
"""

RETURN = r"""
summary:
  description: What was done, for people.
  returned: success
  type: str
  version_added: 0.2.0
writes:
  description: The writes that were made, or in check mode would be.
  returned: success
  type: list
  elements: dict
skipped_writes:
  description: What was not taken back, each with its C(kind), C(name) and C(reason).
  returned: success
  type: list
  elements: dict
exact:
  description: Whether the crs, the resources and the rules now equal the baseline.
  returned: with O(to=baseline)
  type: bool
published:
  description: C(evenkeel_state), for M(ansible.builtin.set_stats).
  returned: with O(to=baseline), outside check mode
  type: dict
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import run_module
from ..module_utils._workflows.rollout.rollback import run_rollback

SPEC: dict[str, dict[str, Any]] = {
    "to": {"type": "str"},
    "rollout_state": {"type": "raw"},
    "balancer_on": {"type": "raw"},
    "timeout": {"type": "raw"},
    **OUTPUT_SPEC,
}


def main() -> None:
    run_module(run_rollback, SPEC)


if __name__ == "__main__":
    main()
