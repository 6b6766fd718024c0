#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: guest_explain
short_description: Say where a guest has been and why, and where it may go
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Prints the guest's past moves with their causes, and the answer of
    P(evenkeel.pve.explain#filter). It only reads.
  - Most causes are in HA's journal, which needs Sys.Syslog. Without it they are unknown.
  - HA does not log which rule made it move a guest, so that is inferred from today's rules.
  - HA does not log who asked it either. A user is known from the task that the guest's Migrate
    button leaves, and our runs from C(moves.json) in the cluster's folder. A request by
    C(ha-manager) leaves neither.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  guest:
    description: The guest's id (V(100), V(vm:100)) or name, or any selector that matches only it.
    type: raw
    required: true
  since:
    description: How far to look back, with a unit, and at most V(180d).
    type: raw
    default: 7d
  policy:
    description: A policy. Only C(failover) is used, to count memory as the audit does.
    type: raw
"""

EXAMPLES = r"""
- name: Ask why guest 100 has moved since yesterday
  evenkeel.pve.guest_explain:
    guest: 100
    since: 24h
"""

RETURN = r"""
explanation:
  description: As P(evenkeel.pve.explain#filter) returns it.
  returned: success
  type: dict
moves:
  description: The moves of the period, oldest first, failed ones too.
  returned: success
  type: list
  elements: dict
  contains:
    time:
      description: In seconds since 1970. Null for a move that only a change of node shows.
      type: int
    source:
      description: The node that it left.
      type: str
    target:
      description: The node that it was sent to, or null.
      type: str
    ok:
      description: Whether it arrived. Null if no end was seen.
      type: bool
    error:
      description: The error of the task, or null.
      type: str
    cause:
      description: C(start) is rebalance on start, or a failed start. C(run) is one of our runs.
      type: str
      choices: [balancer, rule, failback, recovery, maintenance, start, run, user, unknown]
    inferred:
      description: Whether the cause is concluded, and not recorded.
      type: bool
    rules:
      description: The rules behind C(rule) and C(failback).
      type: list
      elements: str
    user:
      description: The user or token behind C(user).
      type: str
    text:
      description: The cause, for people.
      type: str
gaps:
  description: What could not be read. Moves or causes may be missing for it.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._analysis.history.past_moves import past_moves
from ..module_utils._analysis.report.explain import explain
from ..module_utils._analysis.report.explain_text import explanation_lines
from ..module_utils._model.errors import InputError
from ..module_utils._operations.files.output import OUTPUT_SPEC
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._operations.read.cluster import read_cluster
from ..module_utils._operations.read.lists import cluster_time
from ..module_utils._operations.read.named_guest import find_guest
from ..module_utils._operations.read.trail import read_trail
from ..module_utils._policy.one_guest import one_guest
from ..module_utils._policy.options import Options
from ..module_utils._policy.parse import parse_policy

DAY = 86400
MOST_DAYS = 180  # the journal's lines carry no year
SPEC: dict[str, dict[str, Any]] = {
    "guest": {"type": "raw", "required": True},
    "since": {"type": "raw", "default": "7d"},
    "policy": {"type": "raw"},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    period = Options(params, "explain_").duration("since", 7 * DAY, needs_unit=True)
    if not 0 < period <= MOST_DAYS * DAY:
        raise InputError(f"explain_since: give a time between 1s and {MOST_DAYS}d.")
    settings = parse_policy(params["policy"]).failover
    # Before the details, which take a request for each guest.
    sid = find_guest(session, read_cluster(session), params["guest"], "explain_guest")
    cluster, since = read_cluster(session, "details"), cluster_time(session) - period
    guest = cluster.guests[one_guest(cluster, sid, "explain_guest")]
    trail, gaps = read_trail(session, cluster, guest, since)
    answer, moves = explain(cluster, sid, settings), past_moves(cluster, sid, trail, since)
    for line in explanation_lines(cluster, answer, moves, gaps, since):
        session.say(line)
    return {"explanation": answer.as_dict(), "moves": [m.as_dict() for m in moves], "gaps": gaps}


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
