#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ha_wait
short_description: Wait until HA has settled, or a node is empty
description:
  - HA has settled when its manager has acted on the present configuration, every resource is in
    its requested state or in C(error), and nothing is moving.
  - Shows progress, waits through an API outage, and fails on timeout with the last state seen.
author: The evenkeel.pve maintainers (!UNKNOWN)
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
    details: It looks once and does not wait.
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  drained:
    description:
      - Wait instead until this node is in maintenance and no guest runs on it.
    type: str
  ha_only:
    description:
      - With O(drained), do not wait for guests outside HA. Proxmox never moves them, so a reboot
        would stop them.
    type: bool
    default: false
  timeout:
    description:
      - How long to wait, in seconds or with a unit, such as V(30m).
    type: raw
    default: 600
"""

EXAMPLES = r"""
- name: Wait for the moves that a new rule causes
  evenkeel.pve.ha_wait:

- name: Wait until pve2 is empty
  evenkeel.pve.ha_wait:
    drained: pve2
    timeout: 1800
"""

RETURN = r"""
placement:
  description: The node of each HA resource.
  returned: success
  type: dict
  sample: {"vm:100": pve1}
in_error:
  description: The resources that HA has given up on.
  returned: success
  type: list
  elements: str
  sample: ["vm:104"]
last_state:
  description: What was still in the way. In check mode, what is in the way now, or null.
  returned: on timeout, and in check mode
  type: str
  sample: vm:101 (db-2) is moving from pve1 to pve3
"""

from typing import Any

from ..module_utils._analysis.safeguards.settling import drain_state, settling_state
from ..module_utils._model.cluster import Manager
from ..module_utils._model.phrases import listing
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._operations.read.waiting import (
    read_timed,
    wait_until_drained,
    wait_until_settled,
)
from ..module_utils._policy.options import Options
from ..module_utils._policy.values import read_node

TIMEOUT = 600
SPEC: dict[str, dict[str, Any]] = {
    "drained": {"type": "str"},
    "ha_only": {"type": "bool", "default": False},
    "timeout": {"type": "raw", "default": TIMEOUT},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options = Options(params)
    timeout, every_guest = options.duration("timeout", TIMEOUT), not options.flag("ha_only")
    if options.has("drained"):
        cluster = read_timed(session)
        node = read_node(params["drained"], "drained", cluster)
        if session.check_mode:
            session.keep(last_state=drain_state(cluster, node, every_guest))
        else:
            cluster = wait_until_drained(session, node, timeout, every_guest)
    elif session.check_mode:
        cluster = read_timed(session)
        session.keep(last_state=settling_state(cluster))
    else:
        cluster = wait_until_settled(session, timeout)

    manager = cluster.manager or Manager()
    in_error = [sid for sid, service in manager.services.items() if service.state == "error"]
    if in_error:
        session.warn(f"HA has given up on {listing(map(cluster.label, in_error))}: state error.")
    if manager.disarmed:
        session.warn("HA is disarmed. Changes to its configuration wait until it is armed.")
    placement = {
        sid: guest.node for sid, guest in cluster.guests.items() if sid in cluster.resources
    }
    return {"placement": placement, "in_error": in_error}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
