"""The tune filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: tune
short_description: Balancer settings chosen from the cluster's recorded load
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Replays the last week of each guest's load through the model of Proxmox's balancer, in dynamic
    mode, for a grid of thresholds, margins, hold durations and both methods.
  - Recommends the setting that best trades imbalance against migrations over several variations
    of that week, or leaving the balancer off. In none of them may it send a guest back and forth,
    or pass the policy's C(max_migrations_per_hour).
  - Only HA guests that are not pinned move. Give O(policy) to tune for guests not yet enrolled.
positional: policy
options:
  _input:
    description: A snapshot that M(evenkeel.pve.cluster_info) took with C(gather=history).
    type: dict
    required: true
  policy:
    description: A policy to treat as if it were applied.
    type: dict
  target:
    description:
      - The imbalance, in percent, above which the cluster counts as out of balance.
      - By default, that of one node with half as much load again as each other node. This is 14 on
        three nodes, 9 on five and 6 on eight.
    type: float
"""

EXAMPLES = r"""
- name: Read the cluster and its history
  evenkeel.pve.cluster_info:
    gather: [history]
  register: info

- name: Show the settings for a balancer that may move the guests tagged prod
  ansible.builtin.debug:
    msg: "{{ (info.snapshot | evenkeel.pve.tune(policy=wanted)).recommended }}"
  vars:
    wanted:
      resources:
        - guests: ["tag:prod"]
"""

RETURN = r"""
_value:
  description: The recommendation, and the figures behind it.
  type: dict
  contains:
    verdict:
      description: It is C(unknown) when the snapshot lacks history or load figures.
      type: str
      choices: [balance, leave_off, unknown]
    reason:
      description: The verdict in a sentence or two.
      type: str
    recommended:
      description:
        - The C(crs) section of a policy.
        - It only switches the balancer off for C(leave_off), and is empty for C(unknown).
      type: dict
    candidates:
      description:
        - Each setting (C(threshold), C(margin), C(hold_duration), C(method)) and its result.
        - The counts are C(migrations), C(migrations_per_day), the guests moved in the
          C(busiest_hour), C(bounces) and C(restarts).
        - A keep-together group counts as one migration. A bounce is a move back to a node that the
          guest left within the hour. A restart is a move of a container, with any group that it
          leads.
        - C(out_of_balance) and C(out_of_balance_last_day) are percent of the time. C(excess) is the
          mean imbalance above the target, and C(mean_imbalance) the mean of all of it.
        - C(restless) means that the replay was stopped after 200 migrations, or one for each guest
          if that is more. C(exact) is false when the replay asked a stalled balancer again only
          hourly, or when the imbalance had grown. One is C(recommended).
      type: list
      elements: dict
    expected:
      description:
        - The recommended candidate, or null. Its figures are a forecast, from variations of the
          week that had no part in the choice.
        - C(migrations_range) is the fewest and the most migrations to expect.
      type: dict
    present:
      description: The snapshot's own setting, if its balancer is on in dynamic mode.
      type: dict
    without_balancer:
      description: C(out_of_balance), C(excess) and C(mean_imbalance) when nothing is moved.
      type: dict
    target:
      description: The O(target) that was used.
      type: float
    days:
      description: How much history was replayed.
      type: float
    limits:
      description: What the replay cannot show.
      type: list
      elements: str
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._analysis.tuning import tune as tuning
from ..module_utils._policy.parse import parse_policy
from ..module_utils._policy.values import is_blank, read_percent
from ..plugin_utils._filters import as_filter, wanted_cluster


def tune(snapshot: object, policy: object = None, *, target: object = None) -> dict[str, Any]:
    percent = None if is_blank(target) else read_percent(target, "target")
    limit = parse_policy(policy).rollout.most_per_hour
    return tuning.tune(wanted_cluster(snapshot, policy), percent, most_per_hour=limit).as_dict()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"tune": as_filter(tune)}
