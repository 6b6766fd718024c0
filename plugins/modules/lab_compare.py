#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lab_compare
short_description: Compare a real cluster's replies with what the lab assumes
description:
  - Only reads. It asks the cluster one request of each kind, asks a lab made from the cluster's
    snapshot the same, and compares status codes, keys and types.
  - The result holds no value from the cluster, so it can go in a bug report.
author: The evenkeel.pve maintainers (!UNKNOWN)
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: N/A
  idempotent:
    support: full
"""

EXAMPLES = r"""
- name: Compare the cluster with the lab
  evenkeel.pve.lab_compare:
  register: comparison
  failed_when: comparison.differences | length > 0
"""

RETURN = r"""
differences:
  description: Each status code or type that differs, and each key that only the lab gives.
  returned: success
  type: list
  elements: str
  sample: ["/nodes/NODE/status: data.uptime is text, in the lab a number"]
compared:
  description: The requests whose replies were compared.
  returned: success
  type: list
  elements: str
forbidden:
  description: The requests that this login may not make.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._model.snapshot import dump_snapshot
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Params, Session
from ..module_utils._operations.read.cluster import read_cluster
from ..module_utils._workflows.compare_lab import read_shapes


def run(session: Session, _params: Params) -> dict[str, Any]:
    """The action plugin of the same name turns this into the documented result."""
    cluster = read_cluster(session, "details")
    return {"snapshot": dump_snapshot(cluster), "shapes": read_shapes(session, cluster)}


def main() -> None:
    run_module(run, {})


if __name__ == "__main__":
    main()
