#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_upgrade
short_description: "Role step: judge the nodes before and after a package upgrade"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The decisions of the role C(evenkeel.pve.upgrade). It changes nothing. Use the role.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.approval
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  output_dir:
    version_added: 0.2.0
  cluster_label:
    version_added: 0.2.0
  step:
    description:
      - V(identify) proves that each host is the node that it should be, and refuses 8.x.
      - V(choose) names the nodes that have packages to install or a reboot pending. It refuses an
        upgrade that would remove Proxmox VE, or end on anything but 9.2 or a later 9.x.
      - V(installed) fails unless apt has ended without an error and every package is configured.
      - V(confirm) fails unless each node runs 9.2 or later, and names Ceph's old daemons.
    type: str
    required: true
    choices: [identify, choose, installed, confirm]
  answers:
    description: The results of the commands that the role ran on the nodes.
    type: list
    elements: dict
    default: []
  nodes:
    description: The nodes to V(confirm).
    type: list
    elements: str
    default: []
  playbook:
    description: The playbook that this upgrade is part of, and so the kind of its plan.
    type: str
    choices: [rolling_maintenance, upgrade, rollout, drill]
    default: upgrade
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Refuse a cluster that still runs Proxmox VE 8
  evenkeel.pve.maintenance_upgrade:
    step: identify
"""

RETURN = r"""
commands:
  description: What to run on each node for V(choose).
  returned: by V(identify)
  type: list
  elements: str
install:
  description: The commands C(start) and C(status), and the C(checks) for V(installed).
  returned: by V(identify)
  type: dict
  version_added: 0.2.0
old_ceph_daemons:
  description: By node, the Ceph daemons that do not run the installed version.
  returned: by V(confirm)
  type: dict
  version_added: 0.2.0
nodes:
  description: The nodes that need work.
  returned: by V(choose)
  type: list
  elements: str
versions:
  description: The version of each node.
  returned: by V(confirm)
  type: dict
packages:
  description: For each node that needs work, the packages to install and their versions.
  returned: by V(choose)
  type: dict
  version_added: 0.2.0
published:
  description: The empty plan as C(evenkeel_plan), for M(ansible.builtin.set_stats).
  returned: by V(choose) in check mode, when no node needs work
  type: dict
  version_added: 0.2.0
"""

from typing import Any

from ..module_utils._analysis.node_commands import Answers
from ..module_utils._analysis.package_install import CHECKS, START, STATUS, check_installed
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._workflows.maintenance.approval import NodePlan, node_plan_spec
from ..module_utils._workflows.maintenance.identity import answers_in_service, identify
from ..module_utils._workflows.maintenance.upgrade import (
    choose_nodes,
    confirm_versions,
    upgrade_commands,
)

SPEC: dict[str, dict[str, Any]] = {
    "step": {
        "type": "str",
        "required": True,
        "choices": ["identify", "choose", "installed", "confirm"],
    },
    "answers": {"type": "list", "elements": "dict", "default": []},
    "nodes": {"type": "list", "elements": "str", "default": []},
    **node_plan_spec("upgrade"),
}


def run(session: Session, params: Params) -> dict[str, Any]:
    results, surveys = params["answers"], params["step"] in ("identify", "choose")
    answers = answers_in_service(session, results) if surveys else Answers(results)
    if params["step"] == "identify":
        NodePlan(session).check_cluster(identify(session, answers))
        install = {"start": START, "status": STATUS, "checks": list(CHECKS)}
        return {"commands": upgrade_commands(session), "install": install}
    if params["step"] == "installed":
        for node in answers.nodes:
            check_installed(answers, node)
        return {}
    if params["step"] == "choose":
        return choose_nodes(session, answers)
    return confirm_versions(session, params["nodes"])


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
