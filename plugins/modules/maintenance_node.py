#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_node
short_description: "Role step: take one step of rolling maintenance"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The API's part of the role C(evenkeel.pve.rolling_maintenance), which runs the steps in order,
    with the commands that they return in between. Use the role.
  - Each step notes on the cluster what it will change, before it does.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.approval
attributes:
  check_mode:
    support: full
    details: V(begin) prints the order and the forecasts. The other steps do nothing.
  diff_mode:
    support: partial
    details: Shows the notes and the balancer's switch.
  idempotent:
    support: none
options:
  output_dir:
    version_added: 0.2.0
  cluster_label:
    version_added: 0.2.0
  step:
    description:
      - V(begin) forecasts every drain and pauses the balancer. V(finish) resumes it.
      - V(prepare), V(drain), V(verify) and V(return) take one node out of service and back.
    type: str
    required: true
    choices: [begin, prepare, drain, verify, return, finish]
  node:
    description: The node to V(prepare).
    type: str
  answers:
    description: The results of the commands that were run on the nodes for this step.
    type: list
    elements: dict
    default: []
  receipt:
    description: What the step before returned as RV(receipt).
    type: str
    default: ""
  remaining_guests:
    description: V(stop), V(migrate), V(shutdown), V(migrate_or_shutdown) or V(leave); see the role.
    type: raw
  reboot:
    description: V(never), V(always), V(if_needed) or V(by_tasks); see the role.
    type: raw
  has_tasks:
    description: Whether the role has tasks to run on the node.
    type: bool
    default: false
  tasks:
    description: The file of the tasks to run on the node. A plan records its hash.
    type: path
    version_added: 0.2.0
  playbook:
    description: The playbook that this work is part of, and so the kind of its plan.
    type: str
    choices: [rolling_maintenance, upgrade, rollout, drill]
    default: rolling_maintenance
    version_added: 0.2.0
  packages:
    description: For an upgrade's plan, what M(evenkeel.pve.maintenance_upgrade) has returned.
    type: dict
    version_added: 0.2.0
  policy:
    description: The policy, for its sections C(failover), C(probes) and C(never_shutdown).
    type: raw
  timeout:
    description: The deadline of each wait, in seconds or with a unit.
    type: raw
    default: 1800
"""

EXAMPLES = r"""
- name: End this run's pause of the balancer, if it has one
  evenkeel.pve.maintenance_node:
    step: finish
"""

RETURN = r"""
order:
  description: The nodes, in the order in which they are worked on.
  returned: by V(begin)
  type: list
  elements: str
drains:
  description: For each node, the C(moves) that HA will make and the C(holdouts) that it will not.
  returned: by V(begin)
  type: list
  elements: dict
checks:
  description: The commands that tell whether a node needs a reboot, and which guests it holds.
  returned: by V(drain)
  type: list
  elements: str
commands:
  description: What to run on the node before the next step.
  returned: by V(prepare), V(verify) and V(finish)
  type: list
  elements: str
receipt:
  description: To be handed to the next step.
  returned: by V(prepare) and V(drain)
  type: str
moved:
  description: Where each of the node's guests went.
  returned: by V(drain)
  type: dict
rebooted:
  description: Whether the node is on a new boot.
  returned: by V(verify)
  type: bool
not_returned:
  description: The guests that ran on the node before and are now elsewhere.
  returned: by V(return)
  type: list
  elements: str
node:
  description: The node that was brought back, or from V(finish) one that is to be.
  returned: by V(return) and V(finish)
  type: str
plan_file:
  description: The path of the plan that was saved for approval.
  returned: by V(begin) in check mode, unless a plan binds the run
  type: str
  version_added: 0.2.0
published:
  description: The saved plan as C(evenkeel_plan), for M(ansible.builtin.set_stats).
  returned: with a new plan
  type: dict
  version_added: 0.2.0
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.capacity.drain import CHOICES
from ..module_utils._analysis.node_commands import Answers
from ..module_utils._model.errors import InputError
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import LONG_TIMEOUT, Options
from ..module_utils._policy.parse import parse_policy
from ..module_utils._workflows.maintenance import node_drain, node_return, rolling
from ..module_utils._workflows.maintenance.approval import node_plan_spec

STEPS = ["begin", "prepare", "drain", "verify", "return", "finish"]
SPEC: dict[str, dict[str, Any]] = {
    "step": {"type": "str", "required": True, "choices": STEPS},
    "node": {"type": "str"},
    "answers": {"type": "list", "elements": "dict", "default": []},
    "receipt": {"type": "str", "default": ""},
    "remaining_guests": {"type": "raw"},
    "reboot": {"type": "raw"},
    "has_tasks": {"type": "bool", "default": False},
    "policy": {"type": "raw"},
    "timeout": {"type": "raw", "default": LONG_TIMEOUT},
    "tasks": {"type": "path"},
    "packages": {"type": "dict"},
    **node_plan_spec("rolling_maintenance"),
}
REBOOTS = {
    **{choice: choice for choice in ("never", "always", "if_needed", "by_tasks")},
    "false": "never",
    "no": "never",
    "true": "always",
    "yes": "always",
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options, results, receipt = read_options(params), params["answers"], params["receipt"]
    if session.check_mode and params["step"] != "begin":
        return {"node": "", "commands": []}
    steps: dict[str, Callable[[], dict[str, Any]]] = {
        "begin": lambda: rolling.begin(session, results, options),
        "prepare": lambda: node_drain.prepare(session, params["node"], options),
        "drain": lambda: node_drain.drain(session, Answers(results), int(receipt), options),
        "verify": lambda: node_drain.verify(session, receipt, Answers(results), options),
        "return": lambda: node_return.bring_back(session, results, options.timeout),
        "finish": lambda: rolling.finish(session, options.timeout),
    }
    return steps[params["step"]]()


def read_options(params: Params) -> rolling.RollingOptions:
    given = Options(params)
    options = rolling.RollingOptions(
        given.duration("timeout", LONG_TIMEOUT),
        given.choice("remaining_guests", "stop", CHOICES),
        given.choice("reboot", "never", REBOOTS),
        parse_policy(params["policy"]),
    )
    if not options.stops_node and (params["has_tasks"] or options.reboot != "never"):
        raise InputError(
            "remaining_guests: leave keeps guests running on the node, so it goes with neither"
            " tasks nor a reboot. Choose migrate or shutdown."
        )
    return options


def main() -> None:
    needs = [("step", "prepare", ["node"])]
    run_module(run, SPEC, required_if=needs)


if __name__ == "__main__":
    main()
