#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_resource
short_description: Put guests under HA, change their settings, or take them out
description:
  - A guest is enrolled in the power state that it has. Only O(ha_state) starts or stops one.
  - Settings that you leave out stay as they are. Templates are never selected.
  - One task handles any number of guests, much faster than a loop.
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
  guests:
    description:
      - Required. An id, a range, a name or glob, C(tag:T), C(pool:P), V(all) or a JMESPath
        C(query); or a list of them.
    type: raw
  exclude:
    description:
      - Guests to leave out of O(guests).
    type: raw
  optional:
    description:
      - Whether a selector may match nothing. By default that is an error.
    type: raw
  state:
    description:
      - V(present), the default, or V(absent).
      - V(absent) also takes the guests out of their rules, and removes a rule that would be left
        with too few members. The guests keep running.
    type: raw
  ha_state:
    description:
      - V(started), V(stopped), V(disabled) or V(ignored). HA starts or shuts down the guest.
    type: raw
    aliases: [ha-state]
  failback:
    description:
      - Whether the guest returns to the best node of its node rule.
    type: raw
  nofailback:
    description:
      - The opposite of O(failback), as HA groups had it.
    type: raw
  auto_rebalance:
    description:
      - Whether the load balancer may move the guest. Needs Proxmox VE 9.2.
      - A container is enrolled with V(false) unless you say otherwise, since a move restarts it.
    type: raw
    aliases: [auto-rebalance]
  max_restart:
    description:
      - How often a failed start is tried again on the same node.
    type: raw
    aliases: [max-restart]
  max_relocate:
    description:
      - How many other nodes are tried once O(max_restart) is used up.
    type: raw
    aliases: [max-relocate]
  comment:
    description:
      - One line of Latin-1 text; Proxmox would garble anything else. An empty one clears it.
    type: raw
  group:
    description:
      - Always refused. Rules replaced HA groups in Proxmox VE 9; use M(evenkeel.pve.ha_rule).
    type: raw
"""

EXAMPLES = r"""
- name: Put production under HA
  evenkeel.pve.ha_resource:
    guests: ["tag:prod"]
    exclude: [scratch-1]

- name: Keep the balancer away from the databases
  evenkeel.pve.ha_resource:
    guests: [db-1, db-2]
    auto_rebalance: false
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
    - kind: resource
      action: create
      name: "vm:100"
      before: {}
      after: {ha_state: started}
      summary: "create resource vm:100: ha_state started"
expected_moves:
  description: The moves that HA will make because of the change.
  returned: success
  type: list
  elements: dict
  sample: [{sid: "vm:101", source: pve1, target: pve3, how: migrate}]
"""

from typing import Any

from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._workflows.ha_policy import CHANGE_SPEC, declare_entry, entry_spec

SPEC = entry_spec(
    *("guests", "exclude", "optional", "state", "ha_state", "failback", "auto_rebalance"),
    *("max_restart", "max_relocate", "comment", "nofailback", "group"),
)


def run(session: Session, params: Params) -> dict[str, Any]:
    return declare_entry(session, "resources", SPEC).as_result()


def main() -> None:
    run_module(run, SPEC | CHANGE_SPEC)


if __name__ == "__main__":
    main()
