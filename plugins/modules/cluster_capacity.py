#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_capacity
short_description: Report the room for more guests, now and after a change
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads the cluster, counts as P(evenkeel.pve.capacity#filter) does, and adds a section to the
    report. It never writes to the cluster.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  guest:
    description:
      - The guest to count, as a mapping or as YAML text, with the keys that
        M(evenkeel.pve.place) takes. By default, the median of the running guests.
    type: raw
  what_if:
    description:
      - A change to compare with, as a mapping or as YAML text, with the options of
        P(evenkeel.pve.what_if#filter).
    type: raw
  policy:
    description: A policy. Its rules, spreads and C(failover) section apply.
    type: raw
"""

EXAMPLES = r"""
- name: Compare the room now with that without pve3
  evenkeel.pve.cluster_capacity:
    guest: {memory: 16G, cores: 4}
    what_if: {remove_nodes: pve3}
"""

RETURN = r"""
now:
  description: What P(evenkeel.pve.capacity#filter) returns for the cluster as it is.
  returned: success
  type: dict
after:
  description: As RV(now), but after the change, or null without O(what_if).
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import run_module
from ..module_utils._workflows.capacity import run_capacity

SPEC: dict[str, dict[str, Any]] = {
    "guest": {"type": "raw"},
    "what_if": {"type": "raw"},
    "policy": {"type": "raw"},
    **OUTPUT_SPEC,
}


def main() -> None:
    run_module(run_capacity, SPEC)


if __name__ == "__main__":
    main()
