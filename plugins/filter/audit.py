"""The audit filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: audit
short_description: Whether a cluster is ready for HA and the balancer, and what to do first
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Judges HA's health, the corosync links, which guests can move, the loss of each node, the rules
    and what the balancer would do. It reads only the snapshot.
  - What the snapshot lacks is reported with the severity V(unknown), never as a pass. For a whole
    answer, gather C(details) and C(history) with M(evenkeel.pve.cluster_info).
  - The collection's C(docs/findings.md) explains each finding.
positional: policy
options:
  _input:
    description: A snapshot, as M(evenkeel.pve.cluster_info) returns it.
    type: dict
    required: true
  policy:
    description:
      - A policy to treat as if it were applied.
      - Its C(accept) accepts findings, and its C(failover) says how memory is counted.
    type: dict
"""

EXAMPLES = r"""
- name: Read the cluster
  evenkeel.pve.cluster_info:
    gather: [details]
  register: info

- name: Stop unless the cluster is ready for the balancer
  ansible.builtin.assert:
    that: verdict.ready
    fail_msg: "{{ verdict.findings | selectattr('severity', 'eq', 'blocker') }}"
  vars:
    wanted:
      crs: {mode: dynamic, auto_rebalance: true}
      accept:
        - {finding: corosync-shared-link, reason: The second link arrives in March.}
    verdict: "{{ info.snapshot | evenkeel.pve.audit(policy=wanted) }}"
"""

RETURN = r"""
_value:
  description: The verdict, the findings, and what the loss of each node leads to.
  type: dict
  contains:
    ready:
      description: Whether no blocker is left.
      type: bool
    verdict:
      description: The verdict in a word.
      type: str
      choices:
        ready: No blocker is left, and nothing is unknown.
        incomplete: No blocker was found, but the snapshot leaves questions open.
        not-ready: There is a blocker.
    counts:
      description: The number of findings of each severity.
      type: dict
    findings:
      description: The findings, most severe first.
      type: list
      elements: dict
      contains:
        id:
          description: Its kind, such as V(failover-memory). Several findings may share one.
          type: str
        question:
          description: The question that it answers.
          type: str
        severity:
          description: V(blocker), V(warning), V(unknown) or V(info); V(info) once accepted.
          type: str
        raised_as:
          description: The severity that it has unless it is accepted.
          type: str
        subjects:
          description: The guests (as C(vm:100)), nodes, zones, rules or jobs that it is about.
          type: list
          elements: str
        message:
          description: What was found, with the numbers.
          type: str
        remedy:
          description: What to do; C(advice) followed by C(policy_lines).
          type: str
        advice:
          description: The remedy in words.
          type: str
        policy_lines:
          description: YAML to merge into the policy, where that is the remedy. Otherwise empty.
          type: str
        cure:
          description: What C(policy_lines) holds, as data.
          type: dict
        data:
          description: The numbers behind the message.
          type: dict
        accepted:
          description: Whether the policy accepts it.
          type: bool
        reason:
          description: The policy's reason for accepting it, or null.
          type: str
    failover:
      description:
        - For each node that is up, whether its loss is C(survived) (null if unknown) and keeps the
          C(quorum).
        - Guests are C(recovered) (with their new node), C(stranded) by rules, C(unstartable) where
          they land, or C(outside_ha).
        - C(memory) has the bytes of each node that gains guests, and C(overfull) names those that
          lack room. C(unmeasured) names whoever lacks figures.
        - C(evacuation) estimates the C(seconds) that it takes to empty the node.
      type: dict
    confining_rules:
      description:
        - The strict rules that C(apply) and C(rollout) would add for the guests that the policy
          enrols, each with C(name), C(resources) and C(nodes). The findings assume them.
        - M(evenkeel.pve.ha_policy) does not add them.
      type: list
      elements: dict
      version_added: 0.2.0
    basis:
      description: The memory basis, host reserve and link speed that the failover figures assume.
      type: str
    unread:
      description: What could not be read when the snapshot was taken, each with the reason.
      type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.audit import audit as analysis
from ..module_utils._model.snapshot import parse_snapshot
from ..module_utils._policy.parse import parse_policy
from ..module_utils._policy.values import is_blank
from ..plugin_utils._filters import as_filter


def audit(snapshot: object, policy: Any = None) -> dict[str, Any]:
    cluster = parse_snapshot(snapshot)
    return analysis.audit(cluster, None if is_blank(policy) else parse_policy(policy)).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"audit": as_filter(audit)}
