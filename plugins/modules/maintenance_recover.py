#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_recover
short_description: Undo what a cancelled or crashed run left on the cluster
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The API's part of the playbook C(evenkeel.pve.recover). It ends the pause and closes the window
    of a run that is over. A node in maintenance needs a shell, so it is only named in RV(node).
  - It leaves alone a run that is still going, a window opened by C(evenkeel.pve.disarm), the pause
    for quiet hours, and whatever is not in our notes.
  - After the emergency stop the balancer stays off.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
  diff_mode:
    support: partial
    details: Shows the notes and the balancer's switch.
  idempotent:
    support: full
options:
  output_dir:
    version_added: 0.2.0
  cluster_label:
    version_added: 0.2.0
  run:
    description:
      - The id of a run that you know to be over, as an earlier warning gave it. Under AWX,
        V(job34) or V(workflow12) will do.
      - Needed for a run from another machine or container, whose process cannot be seen from here.
    type: str
    default: ""
  timeout:
    description: The deadline of each wait, in seconds or with a unit.
    type: raw
    default: 600
"""

EXAMPLES = r"""
- name: See what a cancelled run has left
  evenkeel.pve.maintenance_recover:
  check_mode: true
  register: leftovers
"""

RETURN = r"""
recovered:
  description: What was undone, for runs that have ended.
  returned: success
  type: list
  elements: str
left_alone:
  description: What is not ours to undo, each with the command that does.
  returned: success
  type: list
  elements: str
node:
  description: A node that is still to be brought back into service, or an empty string.
  returned: success
  type: str
commands:
  description: What to run on RV(node) first.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import Options
from ..module_utils._workflows.maintenance.recover import recover

TIMEOUT = 600
SPEC: dict[str, dict[str, Any]] = {
    "run": {"type": "str", "default": ""},
    "timeout": {"type": "raw", "default": TIMEOUT},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options = Options(params)
    return recover(session, options.duration("timeout", TIMEOUT), options.text("run"))


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
