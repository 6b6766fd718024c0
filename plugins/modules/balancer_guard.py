#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: balancer_guard
short_description: Keep Proxmox's balancer to quiet hours, and pin guests that it harms
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Meant to run every few minutes. It keeps no files that it needs; its pause and its pins are
    noted on the cluster.
  - Pauses a running balancer inside the policy's C(quiet_hours), and ends that pause afterwards.
    It never switches on a balancer that was off, and an emergency stop stays after its pause.
  - Runs the policy's probes. Pins a guest that bounced, that keeps failing to migrate, or whose
    probe fails after the balancer moved it.
  - The module succeeds when it pauses or pins. The C(guard) playbook fails if there are RV(alarms).
  - Needs Sys.Audit, VM.Audit and Sys.Syslog; Sys.Modify to pause, and Sys.Console too to pin.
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
  policy:
    description: The policy whose C(quiet_hours) and C(probes) apply.
    type: raw
  look_back:
    description: How much of the cluster's history to judge, with its unit; V(2h) by default.
    type: raw
  failures:
    description: How many failed migrations in a row get a guest pinned; V(2) by default.
    type: raw
"""

EXAMPLES = r"""
- name: Guard the balancer, and fail if somebody should look
  evenkeel.pve.balancer_guard:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
  register: guarded
  failed_when: guarded is failed or guarded.alarms != []
"""

RETURN = r"""
summary:
  description: What the quiet hours meant for the balancer.
  returned: success
  type: str
  version_added: 0.2.0
alarms:
  description: One sentence for each pin that was set and each probe that failed.
  returned: success
  type: list
  elements: str
pinned:
  description: The guests that this run pinned.
  returned: success
  type: list
  elements: str
quiet:
  description: Whether it is within C(quiet_hours).
  returned: success
  type: bool
indicators:
  description: The figures for O(look_back), as M(evenkeel.pve.crs_observe) returns them.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._model.errors import InputError
from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import Options
from ..module_utils._policy.parse import parse_policy
from ..module_utils._workflows.guard import guard

LOOK_BACK = 7200
FAILURES = 2
SPEC = {**OUTPUT_SPEC, **{name: {"type": "raw"} for name in ("policy", "look_back", "failures")}}


def run(session: Session, params: Params) -> dict[str, Any]:
    options = Options(params)
    look_back = options.duration("look_back", LOOK_BACK, needs_unit=True)
    failures = options.count("failures", FAILURES)
    if not (look_back and failures):
        raise InputError("look_back and failures must be above 0.")
    return guard(session, parse_policy(params["policy"]), look_back, failures)


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
