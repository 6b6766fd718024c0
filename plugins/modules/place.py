#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: place
short_description: Choose the node for each new guest
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads the cluster, and answers as the filter P(evenkeel.pve.place#filter) does.
  - It writes nothing and reserves nothing. Give it all the guests that you create together.
  - When no node is safe it does not fail. RV(unplaced) has the reasons, and RV(node) is not set.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.new_guests
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
"""

EXAMPLES = r"""
- name: Choose the node for a new database
  evenkeel.pve.place:
    guests: {name: db-3, memory: 32G, cores: 8, tags: [prod, db]}
    policy: "{{ lookup('evenkeel.pve.policy') }}"
  register: advice
  failed_when: advice.node is undefined
"""

RETURN = r"""
placements:
  description: The C(name), C(vmid), C(node) and C(reason) of each guest, in the order given.
  returned: success
  type: list
  elements: dict
unplaced:
  description: The C(name) of each guest for which no node is safe, and C(reasons) by node.
  returned: success
  type: list
  elements: dict
node:
  description: The guest's node.
  returned: when one guest was given, and a node is safe for it
  type: str
vmid:
  description: The id that it was judged with. Create it with this one, as HA recovers by id.
  returned: with RV(node)
  type: int
"""

from typing import Any

from ..module_utils._analysis.capacity.advice import place
from ..module_utils._analysis.capacity.new_guest import read_new_guests
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._operations.read.cluster import read_cluster, read_for_new_guests
from ..module_utils._policy.parse import parse_policy

SPEC: dict[str, dict[str, Any]] = {
    "guests": {"type": "raw", "required": True},
    "policy": {"type": "raw"},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    policy = parse_policy(params["policy"])
    # Mistakes are told before every guest's configuration is read.
    read_new_guests(params["guests"], "guests", read_cluster(session))
    cluster = read_cluster(session, "details")
    guests = read_new_guests(params["guests"], "guests", cluster)
    cluster = read_for_new_guests(session, cluster, [one.on(one.guest.node) for one in guests])
    advice = place(cluster, policy, guests)
    for warning in advice.warnings:
        session.warn(warning)
    for one in advice.unplaced:
        reasons = (f"{node}: {why}" for node, why in one["reasons"].items())
        session.warn(f"No node is safe for {one['name']}. {'; '.join(reasons)}.")
    result: dict[str, Any] = {"placements": advice.placements, "unplaced": advice.unplaced}
    if len(guests) == len(advice.placements) == 1:
        result |= {key: advice.placements[0][key] for key in ("node", "vmid")}
    return result


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
