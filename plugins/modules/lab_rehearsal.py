#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

# The action plugin of the same name does the work.

DOCUMENTATION = r"""
module: lab_rehearsal
short_description: Run the rollout on a lab made from a snapshot
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Runs on the controller and contacts no cluster. The policy's probes ask the lab instead.
  - Each guest repeats the load in its history, and every observation is waited for.
  - Of your variables it takes only C(evenkeel_steps), C(evenkeel_drills), C(evenkeel_balancer_on),
    C(evenkeel_allow_restarts), C(evenkeel_max_moves), C(evenkeel_tune), C(evenkeel_upgrade),
    C(evenkeel_timeout), C(drill_node) and C(drill_accept_outage).
  - It fails when the rollout does.
extends_documentation_fragment:
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
    details: The rollout in the lab only prints its plan.
  diff_mode:
    support: N/A
  idempotent:
    support: full
    details: Each rehearsal starts from the snapshot, in a new directory.
options:
  snapshot:
    description: What M(evenkeel.pve.cluster_info) returns, best with details and history.
    type: dict
    required: true
  policy:
    description: The policy.
    type: raw
    required: true
  round_seconds:
    description: The time that 10 seconds on the lab's clock take.
    type: raw
    default: 0.05
  output_dir:
    description: Its folder C(rehearsals) gets the files. By default C(evenkeel_output_dir).
    type: path
"""

EXAMPLES = r"""
- name: Rehearse on a saved snapshot
  evenkeel.pve.lab_rehearsal:
    snapshot: "{{ lookup('ansible.builtin.file', 'snapshot.json') | from_json }}"
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
"""

RETURN = r"""
directory:
  description: Holds the snapshot, the policy as it was used, the report and the lab's request log.
  returned: when the rollout was run
  type: str
report:
  description: The path of the report.
  returned: when the rollout wrote one
  type: str
"""
