"""pair-in-one-zone: redundant guests that one room's loss takes together."""

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from support.audited import apart, cluster, found, guest, only, rule, together

NODES = ("pve1", "pve2", "pve3", "pve4")
ROOMS = "zones: {east: [pve1, pve2], west: [pve3, pve4]}\n"
ID = "pair-in-one-zone"


def pair(second="pve2", names=("db-1", "db-2"), **keys):
    guests = [guest(100, "pve1", name=names[0]), guest(101, second, name=names[1])]
    return cluster(guests, NODES, **keys)


WAYS = {
    "named": {},
    "kept apart": {"names": ("castor", "pollux"), "rules": [apart("twins", 100, 101)]},
    "both": {"rules": [apart("db", 100, 101)]},
    "outside HA": {"resources": []},
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_raised_in_one_room_only_and_its_spread_ends_it(way):
    data = pair(**WAYS[way])
    finding = only(data, ID, ROOMS)
    assert (finding["severity"], finding["subjects"]) == ("warning", ["vm:100", "vm:101"])
    assert "in east" in finding["message"]
    assert found(pair("pve3", **WAYS[way]), ID, ROOMS) == []

    appended = yaml.safe_load(ROOMS + finding["policy_lines"])
    assert len(appended["spread"]) == 1
    assert found(data, ID, appended) == []
    assert audit(data, appended)["ready"]
    if way != "outside HA":  # rebalance waits for apply there
        [move] = plan_moves(data, policy=appended)["moves"]
        assert move["target"] in ("pve3", "pve4")


def test_where_rebalance_would_move_none_of_them_the_remedy_names_one_to_migrate():
    def advice(pinned):
        policy = f"{ROOMS}resources: [{{guests: {pinned}, auto_rebalance: false}}]"
        return only(pair(), ID, policy)["advice"]

    assert advice("db-*").startswith("First migrate vm:101 (db-2) to another zone")
    assert advice("db-1").startswith("Add this to the policy")


def test_it_needs_two_zones_and_guests_that_may_part():
    assert found(pair(), ID) == []
    assert found(pair(), ID, "zones: {all: [pve1, pve2, pve3, pve4], far: [qdevice]}") == []
    assert found(pair(names=("castor", "pollux")), ID, ROOMS) == []
    assert found(pair("pve1", rules=[together("one", 100, 101)]), ID, ROOMS) == []


def test_no_spread_is_offered_that_would_clash_with_a_node_rule():
    finding = only(pair(rules=[rule("east", [100, 101], nodes="pve1,pve2")]), ID, ROOMS)
    assert finding["policy_lines"] == ""
    assert "hold vm:100 (db-1) and vm:101 (db-2)" in finding["advice"]
