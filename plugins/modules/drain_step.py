#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain_step
short_description: "Role step: take one step of a drain or an undrain"
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The API's part of the role C(evenkeel.pve.drain), which runs the steps in order, with the
    commands that they return in between. Use the role.
  - Each step notes on the cluster what it will change, before it does.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
    details: V(choose) and V(begin) say what would happen. The other steps do nothing.
  diff_mode:
    support: partial
    details: Shows the notes and the balancer's switch.
  idempotent:
    support: none
options:
  step:
    description:
      - V(choose) finds the nodes that need work. V(finish) resumes the balancer.
      - V(begin) forecasts the drains and pauses the balancer. V(prepare) and V(empty) drain a node.
      - V(release) and V(return) bring one back.
    type: str
    required: true
    choices: [choose, begin, prepare, empty, release, return, finish]
  playbook:
    description: The playbook that this step is part of.
    type: str
    choices: [drain, undrain]
    default: drain
  nodes:
    description: For V(choose), the user's nodes. For V(prepare), its node and those that follow.
    type: raw
  answers:
    description: The results of the commands that were run on the nodes for this step.
    type: list
    elements: dict
    default: []
  receipt:
    description: What V(prepare) returned as RV(receipt).
    type: str
    default: ""
  remaining_guests:
    description: V(stop), V(migrate), V(shutdown) or V(migrate_or_shutdown); see the role.
    type: raw
  make_room:
    description: Whether VMs of other nodes may move first.
    type: raw
  noout:
    description: Whether to set Ceph's C(noout).
    type: raw
  parallel:
    description: How many of the run's own migrations are under way at once.
    type: raw
    default: 1
  policy:
    description: The policy, for C(failover), C(probes), C(never_shutdown) and its pins.
    type: raw
  timeout:
    description: The deadline of each wait, in seconds or with a unit.
    type: raw
    default: 1800
"""

EXAMPLES = r"""
- name: End this run's pause of the balancer, if it has one
  evenkeel.pve.drain_step:
    step: finish
"""

RETURN = r"""
nodes:
  description: The nodes that have to be emptied or brought back.
  returned: by V(choose)
  type: list
  elements: str
order:
  description: The nodes, in the order in which they are drained.
  returned: by V(begin)
  type: list
  elements: str
drains:
  description:
    - For each node, the C(moves) that HA will make, the C(holdouts) that it will not, and under
      C(room) the guests of other nodes that move first.
  returned: by V(begin)
  type: list
  elements: dict
commands:
  description: What to run on the node before the next step.
  returned: by V(prepare), V(release) and V(finish)
  type: list
  elements: str
receipt:
  description: To be handed to V(empty).
  returned: by V(prepare)
  type: str
moved:
  description: Where each of the node's guests went.
  returned: by V(empty)
  type: dict
not_returned:
  description: The guests that ran on the node before and are now elsewhere.
  returned: by V(return)
  type: list
  elements: str
node:
  description: The node that was brought back, or from V(finish) one that is to be.
  returned: by V(return) and V(finish)
  type: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.capacity.drain import CHOICES
from ..module_utils._analysis.node_commands import Answers
from ..module_utils._model.drained import DRAIN, UNDRAIN
from ..module_utils._model.errors import InputError
from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import LONG_TIMEOUT, Options
from ..module_utils._policy.parse import parse_policy
from ..module_utils._workflows.maintenance import drain, node_drain, node_return, undrain
from ..module_utils._workflows.maintenance.rolling import RollingOptions

MOST_PARALLEL = 32
STEPS = ["choose", "begin", "prepare", "empty", "release", "return", "finish"]
SPEC: dict[str, dict[str, Any]] = {
    "step": {"type": "str", "required": True, "choices": STEPS},
    "playbook": {"type": "str", "choices": [DRAIN, UNDRAIN], "default": DRAIN},
    "nodes": {"type": "raw"},
    "answers": {"type": "list", "elements": "dict", "default": []},
    "receipt": {"type": "str", "default": ""},
    "remaining_guests": {"type": "raw"},
    "make_room": {"type": "raw"},
    "noout": {"type": "raw"},
    "parallel": {"type": "raw", "default": 1},
    "policy": {"type": "raw"},
    "timeout": {"type": "raw", "default": LONG_TIMEOUT},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options, results = read_options(params), params["answers"]
    if session.check_mode and params["step"] not in ("choose", "begin"):
        return {"node": "", "commands": []}
    choose = drain.choose if options.owner == DRAIN else undrain.choose
    steps: dict[str, Callable[[], dict[str, Any]]] = {
        "choose": lambda: choose(session, options.nodes, options),
        "begin": lambda: drain.begin(session, Answers(results), options),
        "prepare": lambda: node_drain.prepare(session, options.nodes[0], options),
        "empty": lambda: drain.empty(session, Answers(results), int(params["receipt"]), options),
        "release": lambda: undrain.release(session, Answers(results), options),
        "return": lambda: node_return.bring_back(
            session, results, options.timeout, options.parallel
        ),
        "finish": lambda: drain.finish(session, options),
    }
    return steps[params["step"]]()


def read_options(params: Params) -> RollingOptions:
    given = Options(params, "drain_")
    parallel = given.count("parallel", 1)
    if not 1 <= parallel <= MOST_PARALLEL:
        raise InputError(f"drain_parallel: {parallel} is not between 1 and {MOST_PARALLEL}.")
    return RollingOptions(
        given.duration("timeout", LONG_TIMEOUT),
        given.choice("remaining_guests", "stop", [one for one in CHOICES if one != "leave"]),
        "never",
        parse_policy(params["policy"]),
        owner=params["playbook"],
        noout=given.flag("noout"),
        make_room=given.flag("make_room"),
        parallel=parallel,
        nodes=given.words("nodes"),
    )


def main() -> None:
    run_module(run, SPEC, required_if=[("step", "prepare", ["nodes"])])


if __name__ == "__main__":
    main()
