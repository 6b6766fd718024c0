#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_policy
short_description: Apply a whole policy of scheduler settings, HA resources and rules
description:
  - Reads the cluster once, checks the end state, and writes only what differs, in an order that
    Proxmox accepts. What the policy leaves out stays as it is.
  - When a write fails and retries do not help, it stops, restores any rule that it removed to
    allow the write, and returns what was written. Running it again finishes the change.
  - On an older cluster it writes what that cluster can do safely, then fails, naming the release
    that the rest needs.
  - It writes what the policy says. The playbook C(evenkeel.pve.apply) also respects a rollout
    under way and an emergency stop.
notes:
  - An unchanged policy takes 8 requests, and 1 more to log in with a password.
  - A change adds 1 for each node, 2 to read back, 2 for each resource or rule, and 8 for C(crs)
    with its lock. Two rules that swap guests take 6, and a change of a rule's type takes 3.
  - When HA or the balancer gains guests, the playbook C(evenkeel.pve.apply) adds 1 for each such
    guest, 1 for each node and 2 more, to learn where they can run. The CPU type C(host) or a mapped
    device adds 1 more for each node, and 3.
author: The evenkeel.pve maintainers (!UNKNOWN)
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.change
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  policy:
    description:
      - The policy, as a mapping or as YAML text. The lookup P(evenkeel.pve.policy#lookup) reads
        one from a file.
    type: raw
    required: true
  prune:
    description:
      - Remove the resources and rules that the policy does not name. A section that the policy
        leaves out is never pruned.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Apply a policy
  evenkeel.pve.ha_policy:
    policy:
      crs: {mode: dynamic}
      resources:
        - guests: ["tag:prod", db-1, db-2]
      rules:
        - {name: db-apart, type: resource-affinity, affinity: negative, resources: [db-1, db-2]}

- name: Make the cluster match a file, and remove whatever it does not name
  evenkeel.pve.ha_policy:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    prune: true
    max_moves: 10
"""

RETURN = r"""
writes:
  description:
    - The writes that were made, in order; in check mode, those that would be.
    - Each has C(kind), C(action), C(name), C(before), C(after) and a C(summary).
  returned: success, and after a failure when something was written
  type: list
  elements: dict
  sample:
    - kind: rule
      action: update
      name: web
      before: {resources: ["vm:102"]}
      after: {resources: ["vm:102", "vm:103"]}
      summary: "update rule web: gains vm:103"
expected_moves:
  description: The moves that HA will make because of the change.
  returned: success
  type: list
  elements: dict
  sample: [{sid: "vm:101", source: pve1, target: pve3, how: migrate}]
failed_write:
  description: The write that failed. Its C(in_doubt) is true when it may have taken effect.
  returned: when a write failed
  type: dict
pending:
  description: The writes that were not made, a failed one first.
  returned: when a write failed, or the cluster is too old for some
  type: list
  elements: dict
put_back:
  description: The writes that restored removed rules. They are also in RV(writes).
  returned: when a write failed
  type: list
  elements: dict
not_put_back:
  description: The writes that failed to restore a removed rule. Each C(after) is that rule.
  returned: when a write failed
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._policy.parse import draft_policy
from ..module_utils._workflows.ha_policy import CHANGE_SPEC, declare

SPEC: dict[str, dict[str, Any]] = {
    "policy": {"type": "raw", "required": True},
    "prune": {"type": "bool", "default": False},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    return declare(session, draft_policy(params["policy"]), params["prune"]).as_result()


def main() -> None:
    run_module(run, SPEC | CHANGE_SPEC)


if __name__ == "__main__":
    main()
