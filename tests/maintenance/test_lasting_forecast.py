"""never_shutdown in every forecast, and the forecast of drains that last."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    DrainPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.lasting_drain import (
    plan_lasting_drains,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.clusters import GIB, ct, enrolled, snapshot, vm
from support.maintenance import pin, small_cluster


def fates(data, choice, never):
    policy = parse_policy({"never_shutdown": never})
    drain = DrainPlanner.under(policy, parse_snapshot(data), choice).plan("pve3")
    return {one.sid: one.action for one in drain.holdouts}


def test_never_shutdown_outranks_remaining_guests():
    outside = [vm(200, "pve3", tags="db"), vm(201, "pve3")]
    data = small_cluster(outside_ha=outside, rules=[pin("vm:102", "pve3")])
    assert fates(data, "shutdown", "tag:db") == {
        "vm:102": "shutdown",
        "vm:200": "stop",
        "vm:201": "shutdown",
    }
    assert fates(data, "migrate_or_shutdown", [102, "200"]) == {
        "vm:102": "stop",
        "vm:200": "migrate",
        "vm:201": "migrate",
    }
    with pytest.raises(InputError, match=r"never_shutdown: .*tag:bd.* matches no guest"):
        fates(data, "shutdown", "tag:bd")


@pytest.mark.parametrize("choice", ["leave", "migrate", "shutdown"])
def test_a_move_would_shut_a_container_down(choice):
    data = small_cluster([ct(300, "pve3")])
    assert fates(data, choice, []) == {}
    assert fates(data, choice, 300) == {"ct:300": "stop"}


def sized(vmid, on, size, make=vm):
    return make(vmid, on, mem=size * GIB, maxmem=size * GIB, config={})


def tight(filler=vm, **keys):
    """61 GiB are usable on a node. vm:100 fits nowhere until vm:101 has left pve2."""
    guests = [sized(100, "pve1", 30), sized(101, "pve2", 14, filler)]
    guests += [sized(102, "pve2", 28), sized(103, "pve3", 40)]
    return snapshot(guests, **{"resources": enrolled(guests), **keys})


def lasting(data, nodes=("pve1",), choice="stop", make_room=False, policy=None):
    cluster = parse_snapshot(data)
    return list(plan_lasting_drains(cluster, nodes, choice, parse_policy(policy), make_room))


def test_it_says_who_must_move_first_and_moves_them_when_asked():
    [told] = lasting(tight())
    assert (told.stuck, told.room) == (["vm:100"], [])
    assert "fits if vm:101 moves to pve3 first: set drain_make_room" in told.holdouts[0].reason
    [made] = lasting(tight(), make_room=True)
    assert [(one.sid, one.target) for one in (*made.room, *made.holdouts)] == [
        ("vm:101", "pve3"),
        ("vm:100", "pve2"),
    ]


@pytest.mark.parametrize("held", ["container", "pinned", "pinned by policy", "rule"])
def test_who_never_makes_room(held):
    data = tight(ct if held == "container" else vm)
    if held == "pinned":
        data["resources"][1]["auto-rebalance"] = 0
    if held == "rule":
        data["rules"] = [pin("vm:101", "pve2")]
    policy = {"resources": [{"guests": 101, "auto_rebalance": False}]} if "policy" in held else None
    for make_room in (False, True):
        [drain] = lasting(data, make_room=make_room, policy=policy)
        assert (drain.stuck, drain.room) == (["vm:100"], [])
        assert "drain_make_room" not in drain.holdouts[0].reason


def test_no_guest_goes_to_a_node_that_is_drained_next():
    first, second = lasting(small_cluster([vm(103, "pve1")]), ["pve2", "pve3"])
    assert [(one.sid, one.target) for one in first.holdouts] == [("vm:101", "pve1")]
    assert (first.moves, second.moves) == ({}, {"vm:102": "pve1"})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(4, 30), st.booleans()), max_size=14))
def test_a_forecast_without_holdouts_overfills_no_node_at_any_moment(rows):
    guests, used = [], {f"pve{number}": 0 for number in range(1, 5)}
    for vmid, (number, size, is_container) in enumerate(rows, 100):
        if used[on := f"pve{number}"] + size <= 61:
            used[on] += size
            guests.append(sized(vmid, on, size, ct if is_container else vm))
    data = snapshot(guests, list(used), resources=enrolled(guests))
    cluster = parse_snapshot(data)
    where = {sid: guest.node for sid, guest in cluster.guests.items()}
    for drain in lasting(data, ["pve1", "pve2"], make_room=True):
        if drain.stuck:
            return
        assert not any(one.sid.startswith("ct:") for one in drain.room)
        ours = [(one.sid, one.target) for one in (*drain.room, *drain.holdouts)]
        for sid, target in [*ours, *drain.moves.items()]:
            size = cluster.guests[sid].mem // GIB
            used[where[sid]] -= size
            used[target] += size
            where[sid] = target
            assert used[target] <= 61
    assert {"pve1", "pve2"}.isdisjoint(where.values())
