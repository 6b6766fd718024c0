"""No node lists an address in the migration network: a mistake, or a mesh that the API hides."""

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    DrainPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.audited import cluster, guest, wired
from support.clusters import GIB, enrolled

ACCEPTED = {"accept": [{"finding": "migration-network", "reason": "set by a script"}]}


@pytest.mark.parametrize(
    ("up", "policy", "moves"),
    [
        pytest.param("eno1 eno2 eno3 bond0 vmbr0", {}, False, id="every card has another use"),
        pytest.param("eno1 eno2 eno3 bond0 vmbr0", ACCEPTED, True, id="accepted"),
        pytest.param("eno1 eno2 eno3 bond0 vmbr0 eno4", {}, True, id="a link without an address"),
    ],
)
def test_no_move_is_planned_and_nobody_is_shut_down_instead(up, policy, moves):
    nodes = [wired("pve1", cpu=0.8, mem=30 * GIB), wired("pve2"), wired("pve3")]
    for row in (row for node in nodes for row in node["network"] if row["iface"] in up.split()):
        row["active"] = 1
    guests = [guest(vmid, "pve1", cpu=0.9) for vmid in (100, 101, 102)]
    options = {"migration": {"network": "203.0.113.0/24"}}
    data = cluster(guests, nodes, resources=enrolled(guests[:2]), options=options)

    plan = plan_moves(data, policy, target=0)
    assert bool(plan["moves"]) == moves
    assert ("203.0.113.0/24" in str(plan)) != moves

    planner = DrainPlanner.under(parse_policy(policy), parse_snapshot(data), "migrate_or_shutdown")
    drain = planner.plan("pve1")
    assert [one.action for one in drain.holdouts] == (["migrate"] if moves else ["stop"] * 3)
    assert bool(drain.moves) == moves
