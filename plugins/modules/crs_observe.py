#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: crs_observe
short_description: Measure what the load balancer did in a period, past or live
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads every node's tasks, HA manager journal and load history, and returns the indicators
    by which the rollout judges the balancer. It changes nothing.
  - Only moves that the journal shows as the balancer's count. The others are listed.
  - Without any option the period is the last hour. If the period ends in the future, the module
    watches until the cluster's clock gets there, and shows each move as it ends.
  - The module does not fail when the indicators do not hold. Test RV(holds).
  - Needs Sys.Audit, VM.Audit and Sys.Syslog on C(/).
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
attributes:
  check_mode:
    support: full
    details: It does not wait, and reports the period so far.
  diff_mode:
    support: N/A
  idempotent:
    support: full
options:
  since:
    description:
      - The start, as a time ago (V(24h)), a date and time (V(2026-03-01 08:00), in the cluster's
        time zone unless it names one), or seconds since 1970.
    type: raw
  until:
    description: The end, in the same forms as O(since).
    type: raw
  duration:
    description:
      - The length of the period, such as V(15m), in place of O(since) or O(until).
      - Given alone, the period starts now.
    type: raw
  policy:
    description:
      - The policy whose C(probes) are run and whose C(rollout.max_migrations_per_hour) applies.
      - Probes run from the controller, about every 30 s while watching, otherwise once.
    type: raw
  timeout:
    description:
      - How long to watch at most, on the controller's clock, in seconds or with a unit.
      - By default ten minutes more than what is left of the period.
    type: raw
"""

EXAMPLES = r"""
- name: See what the balancer did in the last day
  evenkeel.pve.crs_observe:
    since: 24h
  register: last_day

- name: Watch for a quarter of an hour, and fail unless the indicators hold
  evenkeel.pve.crs_observe:
    duration: 15m
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
  register: watched
  failed_when: watched is failed or not watched.holds
"""

RETURN = r"""
holds:
  description:
    - Whether no migration failed, no guest bounced back, no probe failed and the rate was
      within the policy's limit. False also when a node's journal could not be read.
  returned: success
  type: bool
breaches:
  description: Why the indicators do not hold.
  returned: success
  type: list
  elements: str
indicators:
  description: The figures. Times are seconds since 1970; null is unknown.
  returned: success
  type: dict
  contains:
    summary:
      description: The lines shown on the terminal.
      type: list
      elements: str
    migrations:
      description:
        - All migrations, each with C(sid), C(name), C(source), C(target), C(started), C(seconds),
          C(ok), C(error), C(by_balancer) and C(bounce).
      type: list
      elements: dict
    balancer_moves:
      description: The number of the balancer's migrations.
      type: int
    failed:
      description: How many of the balancer's migrations failed.
      type: int
    bounces:
      description: How many of the balancer's migrations took a guest back within an hour.
      type: int
    migrations_per_hour:
      description: The balancer's rate over the period, or over an hour if that is longer.
      type: float
    mean_seconds:
      description: The mean duration of the balancer's migrations.
      type: float
    imbalance_gained:
      description: C(imbalance_before) less C(imbalance_after), in percentage points.
      type: float
    nodes:
      description:
        - Each node's CPU and memory use before and after, and its network traffic and I/O wait
          before, during and at the peak.
      type: list
      elements: dict
    storage_latency:
      description:
        - Mean milliseconds for a disk request C(before) and C(during) the period, in a sample
          of C(vms). Null unless the period was watched live.
      type: dict
    interruptions:
      description: The probes that failed, by guest.
      type: list
      elements: dict
"""

from collections.abc import Mapping
from typing import Any

from ..module_utils._analysis.history.period import read_period
from ..module_utils._operations.module.runner import run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._operations.read.cluster import read_cluster
from ..module_utils._operations.read.lists import cluster_time
from ..module_utils._operations.read.observe import observe, watch
from ..module_utils._policy.options import Options
from ..module_utils._policy.parse import parse_policy

SPEC = {name: {"type": "raw"} for name in ("since", "until", "duration", "policy", "timeout")}


def run(session: Session, params: Mapping[str, Any]) -> dict[str, Any]:
    policy = parse_policy(params["policy"])
    timeout = Options(params).duration("timeout", None)
    session.require("read", "journal")
    cluster = read_cluster(session, "health")
    now = cluster.time or cluster_time(session)
    since, until = read_period(cluster, now, params["since"], params["until"], params["duration"])
    if until is not None and until > now and not session.check_mode:
        seen = watch(session, since, until, policy=policy, timeout=timeout)
    else:
        seen = observe(session, since, until, policy=policy)
    breaches = seen.breaches(policy.rollout.max_migrations_per_hour)
    for line in dict.fromkeys([*seen.summary(), *breaches]):
        session.say(line)
    return {"holds": not breaches, "breaches": breaches, "indicators": seen.as_dict()}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
