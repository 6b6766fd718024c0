#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_rule
short_description: Manage an HA affinity rule
description:
  - Creates, changes or removes one rule. Settings that you leave out stay as they are.
  - A rule that Proxmox would refuse is refused before any write, in check mode too.
  - A rule moves guests within seconds, whether or not the balancer is on.
  - To move guests from one rule to another, use M(evenkeel.pve.ha_policy), which orders the writes.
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
  name:
    description:
      - Required. The rule's name.
    type: raw
  type:
    description:
      - V(node-affinity) or V(resource-affinity). Changing it replaces the rule.
    type: raw
  affinity:
    description:
      - V(positive) keeps the guests together, or on O(nodes). V(negative) keeps them apart, or off
        O(nodes); the latter needs Proxmox VE 9.2.6.
    type: raw
  resources:
    description:
      - The members, which must be HA resources.
      - An id, a range, a name or glob, C(tag:T), C(pool:P), V(all) or a JMESPath C(query); or a
        list of them.
    type: raw
  exclude:
    description:
      - Guests to leave out of O(resources).
    type: raw
  optional:
    description:
      - Whether a selector may match nothing. By default that is an error.
    type: raw
  members:
    description:
      - V(exact), the default, makes O(resources) the whole list. V(add) and V(remove) leave the
        other members alone, and are safe to run from many forks at once.
    type: raw
  nodes:
    description:
      - The nodes of a node rule, as a list or as a mapping of node to priority. Higher wins.
    type: raw
  strict:
    description:
      - Whether the guests stay stopped when none of O(nodes) is available.
    type: raw
  restricted:
    description:
      - O(strict), as HA groups called it.
    type: raw
  enabled:
    description:
      - Whether the rule is in force.
    type: raw
  disable:
    description:
      - The opposite of O(enabled), as Proxmox has it.
    type: raw
  comment:
    description:
      - One line in any language. An empty one clears it.
    type: raw
  state:
    description:
      - V(present), the default, or V(absent).
    type: raw
"""

EXAMPLES = r"""
- name: Keep the databases on different nodes
  evenkeel.pve.ha_rule:
    name: db-apart
    type: resource-affinity
    affinity: negative
    resources: [db-1, db-2]

- name: Add one guest to a rule that others share
  evenkeel.pve.ha_rule:
    name: web
    type: node-affinity
    nodes: {pve1: 2, pve2: 1}
    resources: [web-3]
    members: add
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
"""

from typing import Any

from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._workflows.ha_policy import CHANGE_SPEC, declare_entry, entry_spec

SPEC = entry_spec(
    *("name", "type", "affinity", "resources", "exclude", "optional", "members", "nodes"),
    *("strict", "enabled", "comment", "state", "restricted", "disable"),
)


def run(session: Session, params: Params) -> dict[str, Any]:
    return declare_entry(session, "rules", SPEC).as_result()


def main() -> None:
    run_module(run, SPEC | CHANGE_SPEC)


if __name__ == "__main__":
    main()
