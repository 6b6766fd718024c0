#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: policy_apply
short_description: Apply an HA policy with the caution of a scheduled job
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - This is the playbook C(evenkeel.pve.apply). M(evenkeel.pve.ha_policy) only writes a policy;
    this module also respects other users of the balancer.
  - It switches the balancer on, or lifts a pin, only with O(balancer_on). It never ends a pause,
    and during a rollout it leaves C(crs) and the pins to the rollout.
  - A guest that cannot start on every node is enrolled under a strict rule that confines it.
    One that a balancer move would harm is pinned before the balancer can reach it.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.approval
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  policy:
    description: The policy, as a mapping or as YAML or JSON text.
    type: raw
    required: true
  prune:
    description: Whether to remove the resources and rules that the policy's lists leave out.
    type: raw
    default: false
  allow_restarts:
    description: Whether a rule may make HA move a running container, which restarts it.
    type: raw
    default: false
  max_moves:
    description: Refuse a change that is forecast to move more guests than this.
    type: raw
    default: 10
  balancer_on:
    description:
      - Whether the policy may switch the balancer on and lift pins. It also ends an emergency stop.
    type: raw
    default: false
  fail_on_drift:
    description: Whether to fail when RV(drift) is not empty.
    type: raw
    default: false
"""

EXAMPLES = r"""
- name: Fail if the cluster has drifted from the policy
  evenkeel.pve.policy_apply:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    fail_on_drift: true
  check_mode: true
"""

RETURN = r"""
writes:
  description: As M(evenkeel.pve.ha_policy) returns them.
  returned: success, or after a write
  type: list
  elements: dict
expected_moves:
  description: The moves that the change causes, each with C(sid), C(source), C(target) and C(how).
  returned: success
  type: list
  elements: dict
held:
  description: Each difference from the policy that was left alone, and why.
  returned: success
  type: list
  elements: str
drift:
  description:
    - What still differs from the policy. In check mode that includes each planned write.
    - A rollout, a pause and the permanent pins that this collection has noted are not drift.
  returned: success, or failure on drift
  type: list
  elements: str
confining_rules:
  description: The names of the strict rules written for guests that cannot start everywhere.
  returned: success
  type: list
  elements: str
pinned:
  description: The guests pinned beyond what the policy asks, by sid, with the reason.
  returned: success
  type: dict
plan_file:
  description: The path of the plan that was saved for approval.
  returned: in check mode, unless a plan binds the run
  type: str
  version_added: 0.2.0
published:
  description: The saved plan as C(evenkeel_plan), for M(ansible.builtin.set_stats).
  returned: with a new plan
  type: dict
  version_added: 0.2.0
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.plan import DEFAULT_MAX_MOVES
from ..module_utils._workflows.apply import ApplyOptions, apply_policy
from ..module_utils._workflows.approval import APPROVAL_SPEC

SPEC: dict[str, dict[str, Any]] = {
    "policy": {"type": "raw", "required": True},
    "prune": {"type": "raw", "default": False},
    "allow_restarts": {"type": "raw", "default": False},
    "max_moves": {"type": "raw", "default": DEFAULT_MAX_MOVES},
    "balancer_on": {"type": "raw", "default": False},
    "fail_on_drift": {"type": "raw", "default": False},
    **OUTPUT_SPEC,
    **APPROVAL_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    return apply_policy(session, ApplyOptions.read(params))


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
