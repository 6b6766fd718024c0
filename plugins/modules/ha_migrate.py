#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_migrate
short_description: Migrate a guest, and wait until it runs on the target
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Names the rule, device or lock that blocks the move before it asks for one.
  - Ends only when the guest is on the target, unlocked, and running if it ran before. How the
    migration task ended does not count.
  - Guests that HA keeps together with it move too, and are waited for.
  - A guest outside HA is migrated directly. A container is restarted, as Proxmox has no other way.
  - It notes the move in C(moves.json) under O(output_dir), for the playbook C(explain).
  - Needs Sys.Console on C(/) for an HA resource, and VM.Migrate for any other guest.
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
  output_dir:
    version_added: 0.2.0
  cluster_label:
    version_added: 0.2.0
  guest:
    description: The guest's id (V(100), V(vm:100)) or name, or any selector that matches only it.
    type: raw
    required: true
  node:
    description: The target.
    type: str
    required: true
  timeout:
    description: How long to wait, in seconds or with a unit. The migration goes on afterwards.
    type: raw
    default: 1800
"""

EXAMPLES = r"""
- name: Move web-1 to pve3
  evenkeel.pve.ha_migrate:
    guest: web-1
    node: pve3
    timeout: 10m
"""

RETURN = r"""
sid:
  description: The guest.
  returned: once the guest was found
  type: str
  sample: vm:100
source:
  description: The node that it was on.
  returned: once the guest was found
  type: str
node:
  description: The target.
  returned: once the guest was found
  type: str
comigrated:
  description: The guests that HA moved along with it.
  returned: success
  type: list
  elements: str
blocked_by:
  description: What blocks the move.
  returned: when the move is refused
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._operations.commands.migrate import migrate_guest, travelling_with
from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._operations.read.cluster import read_cluster
from ..module_utils._operations.read.named_guest import find_guest
from ..module_utils._policy.options import LONG_TIMEOUT, Options
from ..module_utils._policy.values import read_node

SPEC: dict[str, dict[str, Any]] = {
    "guest": {"type": "raw", "required": True},
    "node": {"type": "str", "required": True},
    "timeout": {"type": "raw", "default": LONG_TIMEOUT},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    timeout = Options(params).duration("timeout", LONG_TIMEOUT)
    cluster = read_cluster(session)
    sid = find_guest(session, cluster, params["guest"])
    node = read_node(params["node"], "node", cluster)
    source = cluster.guests[sid].node
    session.keep(sid=sid, source=source, node=node)
    if not migrate_guest(session, sid, node, timeout):
        return {"comigrated": []}
    group = travelling_with(cluster, sid)
    before = {one: cluster.guests[one].node for one in group}
    diff = {"before": before, "after": dict.fromkeys(group, node)}
    return {"comigrated": group[1:], "diff": diff}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
