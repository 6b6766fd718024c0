#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: crs
short_description: Set the cluster resource scheduler and its load balancer
description:
  - Changes the C(crs) datacenter option. Settings that you leave out stay as they are, those
    unknown to this module included.
  - It sets no pins. Switching the balancer on lets it move every HA resource that is not
    pinned; the playbook C(evenkeel.pve.rollout) gets there in steps.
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
  mode:
    description:
      - What the scheduler counts; V(basic), V(static) or V(dynamic).
      - V(dynamic) needs Proxmox VE 9.2.
    type: raw
  rebalance_on_start:
    description:
      - Whether a resource that starts is first moved to the best node.
    type: raw
    aliases: [rebalance-on-start]
  auto_rebalance:
    description:
      - Whether the load balancer runs. It does nothing in basic mode.
    type: raw
    aliases: [auto-rebalance]
  threshold:
    description:
      - The imbalance, in percent, above which the balancer acts.
      - A number between 0 and 1 is refused as a likely fraction. If you mean it, write V(0.3%).
    type: raw
  margin:
    description:
      - By how many percent a move must lower the imbalance.
    type: raw
  hold_duration:
    description:
      - For how many HA rounds of 10 s the threshold must be exceeded, or a time such as V(60s).
    type: raw
    aliases: [hold-duration]
  method:
    description:
      - How moves are scored; V(bruteforce) or V(topsis).
    type: raw
  state:
    description:
      - V(absent) restores every default. Otherwise V(present).
    type: raw
"""

EXAMPLES = r"""
- name: Balance by measured load
  evenkeel.pve.crs:
    mode: dynamic
    auto_rebalance: true
    threshold: 20

- name: Switch the balancer off and keep its tuning
  evenkeel.pve.crs:
    auto_rebalance: false
"""

RETURN = r"""
crs:
  description: The settings now in effect, defaults included; in check mode, as they would be.
  returned: success
  type: dict
  sample:
    mode: dynamic
    rebalance_on_start: false
    auto_rebalance: true
    threshold: 20
    margin: 10
    hold_duration: 3
    method: bruteforce
writes:
  description:
    - The writes that were made, in order; in check mode, those that would be.
    - Each has C(kind), C(action), C(name), C(before), C(after) and a C(summary).
  returned: success, and after a failure when something was written
  type: list
  elements: dict
  sample:
    - kind: options
      action: update
      name: crs
      before: {ha: static}
      after: {ha: dynamic}
      summary: "update crs: ha static -> dynamic"
"""

from typing import Any

from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._policy.parse_crs import API_KEYS
from ..module_utils._workflows.ha_policy import declare_entry, entry_spec

SPEC = entry_spec(*API_KEYS, "state")


def run(session: Session, params: Params) -> dict[str, Any]:
    outcome = declare_entry(session, "crs", SPEC)
    crs = outcome.after.crs
    if crs.auto_rebalance and crs.mode == "basic":
        session.warn("The balancer is on, but does nothing in basic mode. Set mode to dynamic.")
    return {**outcome.as_result(), "crs": {key: getattr(crs, key) for key in API_KEYS}}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
