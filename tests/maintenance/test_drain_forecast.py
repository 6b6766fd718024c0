import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    CHOICES,
    DrainPlanner,
    residents,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import FailoverSettings
from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.maintenance import NODES, pin, small_cluster

ON_ITS_NODE = {"mp0": "/srv,mp=/srv"}


def plan(data, choice="stop", on="pve3"):
    return DrainPlanner(parse_snapshot(data), choice, FailoverSettings()).plan(on)


def fates(drain):
    return {holdout.sid: (holdout.action, holdout.target) for holdout in drain.holdouts}


def apart(resources):
    return {
        "rule": "apart",
        "type": "resource-affinity",
        "affinity": "negative",
        "resources": resources,
    }


def test_three_rivals_on_three_nodes():
    data = small_cluster(rules=[apart("vm:100,vm:101,vm:102")])
    [holdout] = plan(data, "migrate").holdouts
    assert (holdout.sid, holdout.action) == ("vm:102", "stop")
    assert "rule 'apart' keeps it apart from vm:100 on pve1" in holdout.reason


def test_a_rival_stays_despite_a_free_node():
    """Both prefer pve2 and pve3, and a guest outside HA is there too."""
    prefer = {**pin("vm:101,vm:102", "pve2,pve3"), "strict": 0}
    data = small_cluster(outside_ha=[vm(200, "pve3")], rules=[apart("vm:101,vm:102"), prefer])
    drain = plan(data)
    assert list(fates(drain)) == ["vm:102", "vm:200"]
    assert "rule 'pin' prefers pve2" in drain.holdouts[0].reason


def test_a_guest_that_would_not_fit_is_named_or_sent_where_it_does():
    guests = [vm(100, "pve2"), vm(102, "pve3", maxmem=32 * GIB, mem=30 * GIB)]
    nodes = [node("pve1", maxmem=16 * GIB), "pve2", "pve3"]
    data = snapshot(guests, nodes, resources=enrolled(guests))
    assert "HA would send it to pve1" in plan(data).holdouts[0].reason
    assert fates(plan(data, "migrate")) == {"vm:102": ("migrate", "pve2")}
    assert fates(plan(data, "leave")) == {"vm:102": ("stop", None)}


def test_guests_outside_ha_are_spread_and_never_overfill_a_node():
    big = [vm(vmid, "pve3", maxmem=40 * GIB, mem=40 * GIB) for vmid in (200, 201, 202)]
    data = snapshot(big, ["pve1", "pve2", node("pve3", maxmem=256 * GIB)])
    assert sorted(fates(plan(data, "migrate_or_shutdown")).values()) == [
        ("migrate", "pve1"),
        ("migrate", "pve2"),
        ("shutdown", None),
    ]


def test_a_container_is_said_to_restart_and_a_lock_is_no_obstacle():
    data = small_cluster([ct(200, "pve3", lock="backup")])
    drain = plan(data)
    assert drain.holdouts == []
    assert "it restarts" in "".join(drain.lines(parse_snapshot(data)))


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(NODES), st.integers(1, 30), st.booleans(), st.booleans()),
        max_size=9,
    ),
    st.sampled_from(CHOICES),
)
def test_each_guest_of_the_node_has_exactly_one_fate(rows, choice):
    guests = [
        vm(100 + index, on, mem=size * GIB, config={"hostpci0": "01:00"} if bound else {})
        for index, (on, size, bound, _managed) in enumerate(rows)
    ]
    managed = [guest for guest, row in zip(guests, rows, strict=True) if row[3]]
    data = snapshot(guests, resources=enrolled(managed))
    drain = plan(data, choice)
    assert sorted([*drain.moves, *fates(drain)]) == residents(parse_snapshot(data), "pve3")
    bound = {f"vm:{guest['vmid']}" for guest in guests if guest["config"]}
    assert bound.isdisjoint([*drain.moves, *(one.sid for one in drain.by("migrate"))])


@pytest.mark.parametrize(
    ("partner", "action"),
    [
        (ct(104, "pve3", config=ON_ITS_NODE), "shutdown"),
        (stopped(ct(104, "pve3", config=ON_ITS_NODE)), "shutdown"),
        (stopped(ct(104, "pve3", config={})), "migrate"),
    ],
)
def test_no_move_of_ours_takes_along_a_partner_that_must_stay(partner, action):
    """HA's own choice is pve2, which has too few threads."""
    wide = vm(103, "pve3", maxcpu=12, mem=GIB)
    nodes = (node("pve1", cpu=0.9), node("pve2", maxcpu=8), "pve3")
    rules = [{**apart("vm:103,ct:104"), "affinity": "positive"}]
    guests = [vm(100, "pve1"), wide, partner]
    data = snapshot(guests, nodes, resources=enrolled(guests), rules=rules)
    assert fates(plan(data, "migrate_or_shutdown"))["vm:103"][0] == action
