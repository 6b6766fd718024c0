#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_metrics
short_description: Write the cluster's HA metrics for Prometheus
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads the cluster, judges it as it is, and replaces one file for node_exporter's textfile
    collector. It writes nothing to the cluster, and never reports a change.
  - When the cluster cannot be read, the file says C(evenkeel_up 0) and the module succeeds.
    The C(monitor) playbook then fails.
  - Needs the role PVEAuditor. Without Sys.Syslog, the balancer's moves are left out.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  policy:
    description: The policy, for drift, spreads, quiet hours and accepted findings.
    type: raw
  prune:
    description: Whether resources and rules that the policy does not name count as drift.
    type: raw
  cluster_label:
    description:
      - The label C(cluster) of every series.
      - Defaults to the inventory host in the group C(evenkeel_clusters), else to the first
        O(api_host).
    type: str
  textfile:
    description:
      - The file. After a directory that ends in a slash, it is named C(evenkeel-LABEL.prom).
      - The default directory is O(output_dir), or C(/var/lib/prometheus/node-exporter/)
        on another O(host).
    type: str
  host:
    description:
      - The host that the file is for; V(localhost) by default.
      - For any other, the module writes no file. Copy RV(text) to RV(path), as the playbook does.
    type: str
  output_dir:
    description: Defaults to the variable C(evenkeel_output_dir), else to C(evenkeel-output).
    type: path
  timeout:
    description: After this long, the cluster counts as not read; V(3m) by default.
    type: raw
"""

EXAMPLES = r"""
- name: Write the metrics where node_exporter finds them
  evenkeel.pve.cluster_metrics:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    cluster_label: production
    textfile: /var/lib/prometheus/node-exporter/
"""

RETURN = r"""
up:
  description: Whether the cluster could be read.
  returned: success
  type: bool
problem:
  description: Why the cluster could not be read; otherwise empty.
  returned: success
  type: str
text:
  description: The metrics, in Prometheus' text format.
  returned: success
  type: str
host:
  description: The host that the file is for.
  returned: success
  type: str
path:
  description: The file's path on RV(host).
  returned: success
  type: str
"""

from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._workflows.monitor import MonitorOptions, monitor

SPEC = {
    **OUTPUT_SPEC,
    **{name: {"type": "raw"} for name in ("policy", "prune", "timeout")},
    **{name: {"type": "str"} for name in ("textfile", "host")},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    return monitor(session, MonitorOptions.read(params))


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
