#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: maintenance_hosts
short_description: "Role step: check that a play is safe for maintenance, and assign its hosts"
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - The first task of the maintenance roles. It runs on the controller and contacts nothing.
  - It refuses a play in which the work could start too early, run on the controller by mistake, or
    span two clusters, and a task file that cannot be parsed or that ends the play.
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
  work:
    description: The kind of maintenance. V(rolling) needs a shell on the nodes.
    type: str
    required: true
    choices: [window, rolling]
  tasks:
    description: The user's task file.
    type: str
  nodes:
    description: The nodes to work on. By default all that the play and C(--limit) cover.
    type: raw
  group:
    description: The inventory group of the nodes.
    type: str
    default: evenkeel_nodes
"""

EXAMPLES = r"""
- name: Check that this play could hold a window
  evenkeel.pve.maintenance_hosts:
    work: window
"""

RETURN = r"""
members:
  description: Each C(node), its inventory C(host), and the C(worker) that runs the tasks for it.
  returned: success
  type: list
  elements: dict
workers:
  description: The hosts of the play that run the user's tasks.
  returned: success
  type: list
  elements: str
tasks:
  description: The full path of the task file, or an empty string.
  returned: success
  type: str
check_mode:
  description: Unlike C(ansible_check_mode), this also follows the keyword C(check_mode).
  returned: success
  type: bool
"""
