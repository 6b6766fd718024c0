#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

# The action plugin of the same name does the work.

DOCUMENTATION = r"""
module: playbook_summary
short_description: "Role step: say what happened, what is next and where the report is"
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Sums up what this collection's tasks have returned in the play, and whether it has failed. It
    runs on the controller and contacts no cluster.
  - Put it under C(always), with C(run_once). In a fleet it speaks for each cluster of the batch.
extends_documentation_fragment:
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  playbook:
    description: The playbook whose work the play has done.
    type: str
    required: true
    choices: [apply, arm, audit, capacity, compare_lab, demo, disarm, drain, drill, explain, export,
      guard, maintenance_window, monitor, rebalance, recover, rehearse, rollback,
      rolling_maintenance, rollout, undrain, upgrade]
"""

EXAMPLES = r"""
- name: Audit the cluster
  block:
    - name: Run the role
      ansible.builtin.import_role:
        name: evenkeel.pve.audit
  always:
    - name: Sum up
      evenkeel.pve.playbook_summary:
        playbook: audit
      run_once: true
"""

RETURN = r"""
lines:
  description: What it printed. The wording may change between releases.
  returned: success
  type: list
  elements: str
"""
