#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rebalance
short_description: Even out load and zones, one guarded live migration at a time
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Plans as P(evenkeel.pve.plan_moves#filter) does, and carries the plan out. Before each move it
    reads the cluster again and judges the rest of the plan on those figures.
  - Proxmox's balancer is paused meanwhile. After a kill, the C(recover) playbook ends the pause.
  - It moves nothing in the quiet period, during backups or C(quiet_hours), while HA is disarmed,
    recovering or moving a guest, during a rollout or maintenance, or after an emergency stop.
    It still succeeds, unless a saved plan was given; see RV(held_back).
  - A guest whose probe fails stays. One whose probe fails after its move is moved back, and the
    module fails.
  - Times are given with their unit, such as V(90s) or V(2h). A number alone is seconds, except
    for O(quiet_period) and O(plan_max_age), which need the unit.
  - Needs the role PVEAuditor on C(/); to act also Sys.Console, Sys.Modify while Proxmox's balancer
    is on, and VM.Migrate for guests outside HA. With Sys.Syslog the quiet period sees more.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
  - evenkeel.pve.planner
attributes:
  check_mode:
    support: full
    details: It only recommends, and saves the plan and the report. It runs no probe.
  diff_mode:
    support: full
    details: Shows the writes to rules and to the balancer's switch.
  idempotent:
    support: partial
    details: A run that stopped at O(max_moves) leaves the rest to a later one.
options:
  level:
    description:
      - V(recommend) is check mode that reports no change. V(approved) carries out the saved plan.
        V(automatic) plans and acts.
      - By default V(approved) when a plan is given, otherwise V(automatic).
    type: raw
  policy:
    description:
      - The policy whose C(zones), C(spread), C(probes) and C(quiet_hours) apply.
      - Nothing else of it is written. A guest that it pins, or whose rules it would change, stays.
    type: raw
  max_moves:
    description: The most guests to move in this run.
    type: raw
    default: 10
  plan:
    description:
      - A saved plan to carry out, as RV(plan) or as JSON text; or such plans by RV(cluster).
      - Only its moves are made, by its own O(target) and O(over). It is refused once it is stale.
    type: raw
  plan_file:
    description: As O(plan), from the file that RV(plan_file) named.
    type: path
  plan_max_age:
    description: The age at which even a valid saved plan is stale; V(24h) by default.
    type: raw
  quiet_period:
    description:
      - How long to hold back after any other change that the tasks or the HA journal show;
        V(60m) by default. An earlier run's moves count; enrolling the guests of O(policy) does not.
    type: raw
  probe_limit:
    description: The time after its move within which a guest's probe must pass; V(5m) by default.
    type: raw
  settle:
    description: The wait after each move, before probes and fresh figures; V(30s) by default.
    type: raw
  timeout:
    description: How long to wait for one migration; V(30m) by default.
    type: raw
"""

EXAMPLES = r"""
- name: Recommend the moves that reach 8 % imbalance
  evenkeel.pve.rebalance:
    target: 8
  check_mode: true
  register: advice

- name: Make exactly those moves, unless the plan has gone stale
  evenkeel.pve.rebalance:
    plan: "{{ advice.plan }}"

- name: Even out the spreads only, three guests at most
  evenkeel.pve.rebalance:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
    target: 100
    max_moves: 3
    protected: ["tag:prod"]
"""

RETURN = r"""
summary:
  description: What was done, or why nothing was.
  returned: once the cluster was read
  type: str
moves:
  description:
    - The moves that were made; in check mode, those that are recommended.
    - They have the keys of the moves of P(evenkeel.pve.plan_moves#filter).
  returned: once the cluster was read
  type: list
  elements: dict
imbalance:
  description: The imbalance at the start, in percent. Null if no plan was made.
  returned: once the cluster was read
  type: float
final_imbalance:
  description: As measured after the last move; in check mode, as planned. Null if it was not read.
  returned: once the cluster was read
  type: float
reached:
  description:
    - Whether RV(final_imbalance) is within the target, or with the goal V(failover), whether the
      loss of each node is survived.
  returned: once the cluster was read
  type: bool
held_back:
  description: The safety checks that forbid a move just now.
  returned: once the cluster was read
  type: list
  elements: str
obstacles:
  description: What is in the way of the target, or of an even spread.
  returned: once the cluster was read
  type: list
  elements: str
decisions:
  description: Every decision of the run, in order.
  returned: once the cluster was read
  type: list
  elements: str
moved_back:
  description: The guests that were moved back.
  returned: when a probe failed after a move
  type: list
  elements: str
plan:
  description: The plan, to be approved and given as O(plan).
  returned: in check mode, unless a plan was given
  type: dict
published:
  description: The plan under C(rebalance_plan), by cluster, for M(ansible.builtin.set_stats).
  returned: with RV(plan)
  type: dict
  version_added: 0.2.0
plan_file:
  description: Where RV(plan) was saved. The name changes with the moves.
  returned: when RV(plan) has moves
  type: str
cluster:
  description: The cluster's label, else its name.
  returned: once the cluster was read
  type: str
"""

from dataclasses import fields
from pathlib import Path
from typing import Any

from ..module_utils._analysis.planner.options import read_limits
from ..module_utils._model.errors import InputError
from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._policy.options import Options
from ..module_utils._policy.parse import parse_policy
from ..module_utils._workflows.rebalance.guarded_move import Timing
from ..module_utils._workflows.rebalance.run import Rebalancing

LEVELS = ("recommend", "approved", "automatic")
MAX_MOVES = 10
_PLANNING = (
    "goal",
    "target",
    "over",
    "max_memory",
    "min_gain",
    "protect_failover",
    "include_unmanaged",
    "protected",
)
_TIMES = tuple(field.name for field in fields(Timing))
_NEED_A_UNIT = ("quiet_period", "plan_max_age")  # 60 could as well mean minutes

SPEC: dict[str, dict[str, Any]] = {
    **OUTPUT_SPEC,
    **{name: {"type": "raw"} for name in ("level", "policy", "plan", *_PLANNING, *_TIMES)},
    "max_moves": {"type": "raw", "default": MAX_MOVES},
    "plan_file": {"type": "path"},
}


def run(session: Session, params: Params) -> dict[str, Any]:
    options = Options(params)
    limits = read_limits(params if options.has("max_moves") else {**params, "max_moves": MAX_MOVES})
    given = {name: options.duration(name, None, needs_unit=name in _NEED_A_UNIT) for name in _TIMES}
    times = {name: seconds for name, seconds in given.items() if seconds is not None}
    level = _level(options)
    approved = _approved(options, params) if level == "approved" else None
    session.check_mode |= level == "recommend"
    Rebalancing(session, parse_policy(params["policy"]), limits, Timing(**times)).run(approved)
    session.changed &= level != "recommend"
    return {}


def _level(options: Options) -> str:
    has_plan = options.has("plan") or options.has("plan_file")
    level = options.choice("level", "approved" if has_plan else "automatic", LEVELS)
    if level == "approved" and not has_plan:
        raise InputError(
            "The level approved needs the saved plan: rebalance_plan_file or rebalance_plan for the"
            " role, plan_file or plan for the module. A run at the level recommend makes one."
        )
    if level == "automatic" and has_plan:
        raise InputError(
            "A saved plan is given, but the level automatic would make moves of its own."
            " Set the level to approved, or give no plan."
        )
    return level


def _approved(options: Options, params: Params) -> object:
    if not options.has("plan_file"):
        return params["plan"]
    if options.has("plan"):
        raise InputError("Both plan and plan_file are given. Give only the one that was approved.")
    try:
        return Path(params["plan_file"]).read_bytes()
    except OSError as error:
        raise InputError(
            f"plan_file: cannot read {params['plan_file']}: {error.strerror}."
        ) from None


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
