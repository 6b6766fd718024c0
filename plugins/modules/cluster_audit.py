#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_audit
short_description: Audit a cluster or a saved snapshot, and write the report
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Audits the cluster, forecasts what its balancer would do, replays its recorded load to
    recommend settings, and writes C(report.html) and C(report.json).
  - It only reads the cluster. A token with the PVEAuditor role on C(/) is enough.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
    details: It writes its files on the controller in check mode too.
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  policy:
    description: A policy to treat as if it were applied. Its C(accept) accepts findings.
    type: raw
  snapshot_file:
    description:
      - A saved snapshot, JSON or YAML, to audit instead of a cluster. No connection is made.
      - A relative path starts where C(ansible-playbook) was run.
    type: path
  save_snapshot:
    description: Whether to save what was read as C(snapshot.json), beside the report.
    type: raw
    default: false
  tune:
    description:
      - Whether to read each guest's history and recommend balancer settings from it.
      - V(auto) does so for up to 500 guests. V(true) and V(false) decide for any size.
    type: raw
    default: auto
  fail_on:
    description:
      - Fail, once the report is written, at a finding of this severity or higher that the policy
        does not accept. From the highest, V(blocker), V(warning) or V(unknown); or V(never).
    type: str
    default: never
"""

EXAMPLES = r"""
- name: Audit the cluster, and keep a snapshot of it
  evenkeel.pve.cluster_audit:
    save_snapshot: true
  register: audited

- name: Check a policy against that snapshot, without the cluster
  evenkeel.pve.cluster_audit:
    snapshot_file: "{{ audited.snapshot_file }}"
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    fail_on: blocker
"""

RETURN = r"""
ready:
  description: Whether nothing blocks a rollout.
  returned: when the audit ran
  type: bool
verdict:
  description:
    - Its C(kind) (V(ready), V(warnings), V(unknown) or V(blocked)), C(title) and C(text), and
      the C(counts) of findings by severity.
  returned: when the audit ran
  type: dict
findings:
  description: As the P(evenkeel.pve.audit#filter) filter returns them.
  returned: when the audit ran
  type: list
  elements: dict
recommended:
  description: The C(crs) settings that tuning recommends; null without tuning.
  returned: when the audit ran
  type: dict
published:
  description: This result in short as C(evenkeel_audit), for C(set_stats); in a fleet, by cluster.
  returned: when the audit ran
  type: dict
report:
  description: The path of C(report.html).
  returned: when the audit ran
  type: str
report_json:
  description: The path of C(report.json).
  returned: when the audit ran
  type: str
snapshot_file:
  description: The path of the saved snapshot.
  returned: with O(save_snapshot)
  type: str
"""

from collections.abc import Mapping
from typing import Any

from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._workflows.audit import AuditOptions, run_audit

SPEC: dict[str, dict[str, Any]] = {
    "policy": {"type": "raw"},
    "snapshot_file": {"type": "path"},
    "save_snapshot": {"type": "raw", "default": False},
    "tune": {"type": "raw", "default": "auto"},
    "fail_on": {"type": "str", "default": "never"},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    return run_audit(session, AuditOptions.read(params))


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
