#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

# The action plugin of the same name does the work.

DOCUMENTATION = r"""
module: fleet_member
short_description: "Role step: enter a cluster in the fleet overview"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - For a host of the group C(evenkeel_clusters). It runs on the controller and contacts no cluster.
  - Marks the cluster's run as begun in C(index.html), so that the page never shows an earlier
    success for a run that was cut short. Each module that keeps files then adds its outcome.
  - Fails, and says so on the page, when the host's C(evenkeel_api) or policy cannot be read.
extends_documentation_fragment:
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
    details: It draws the page in check mode too.
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  output_dir:
    description: As for the other modules; by default C(evenkeel_output_dir).
    type: path
"""

EXAMPLES = r"""
- name: Enter the cluster in the fleet overview
  evenkeel.pve.fleet_member:
  when: "'evenkeel_clusters' in group_names"
"""

RETURN = r"""
overview:
  description: The path of the overview page.
  returned: when the page could be written
  type: str
"""
