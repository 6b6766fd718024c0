#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Read the cluster into a snapshot and a policy
description:
  - The snapshot is what the filters take and what the lab starts from. It holds no secret and
    none of the guests' notes.
  - What could not be read is left out and listed under C(unread).
notes:
  - Gathering V(details) takes 1 request for each guest, and V(history) takes 2. Each takes a few
    for each node, over at most 8 connections.
author: The evenkeel.pve maintainers (!UNKNOWN)
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  gather:
    description:
      - What to read besides nodes, guests, scheduler settings, HA resources, rules and HA status.
      - V(health) adds versions, clocks, the QDevice and running tasks.
      - V(details) adds V(health), and what decides whether a guest can move. That is one request
        for each guest.
      - V(node_history) adds the nodes' load over a day and a week.
      - V(history) adds that of the guests too, with two requests for each.
    type: list
    elements: str
    choices: [health, details, node_history, history]
    default: []
"""

EXAMPLES = r"""
- name: Read everything that the audit and the tuning need
  evenkeel.pve.cluster_info:
    gather: [details, history]
  register: cluster

- name: Save the snapshot
  ansible.builtin.copy:
    content: "{{ cluster.snapshot | to_json }}"
    dest: snapshot.json
    mode: "0644"
"""

RETURN = r"""
snapshot:
  description: The cluster, in the API's own spelling.
  returned: success
  type: dict
  sample:
    format: 1
    nodes: [{node: pve1, status: online, maxcpu: 16, maxmem: 68719476736}]
    guests: [{vmid: 100, type: qemu, node: pve1, status: running, name: db-1}]
    crs: {ha: static}
    resources: [{sid: "vm:100", state: started}]
    rules: []
policy:
  description: The present settings as a policy. Applying it changes nothing.
  returned: success
  type: dict
  sample:
    crs: {mode: static}
    resources: [{guests: ["vm:100"], failback: true, auto_rebalance: true}]
"""

from typing import Any

from ..module_utils._model.snapshot import dump_snapshot
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._operations.read.cluster import GATHER, read_cluster
from ..module_utils._policy.export import export_policy

SPEC: dict[str, dict[str, Any]] = {
    "gather": {"type": "list", "elements": "str", "choices": list(GATHER), "default": []},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    cluster = read_cluster(session, *params["gather"])
    for what, why in cluster.unread.items():
        session.warn(f"Could not read {what}: {why}")
    return {"snapshot": dump_snapshot(cluster), "policy": export_policy(cluster)}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
