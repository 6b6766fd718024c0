"""The what_if filter."""

import copy

import pytest
from ansible.errors import AnsibleFilterError

from support.capacity import POLICY, cluster, is_safe, rule, sized
from support.clusters import GIB, node, stopped
from support.direct_lab import DirectLab
from support.filters import load_filter
from support.modules import run_module

what_if = load_filter("what_if")
GUESTS = [sized(100 + n, f"pve{n}", 24, name=f"app-{n}") for n in (1, 2, 3)]
GIVEN = cluster(GUESTS, storage=[{"storage": "nas", "type": "nfs", "nodes": "pve1,pve2"}])


def by(rows, key, value):
    return {row[key]: row.get(value) for row in rows}


def test_new_nodes_are_empty_and_like_another():
    before = copy.deepcopy(GIVEN)
    later = what_if(GIVEN, add_nodes=2)
    assert list(by(later["nodes"], "node", "mem").items())[3:] == [("pve4", GIB), ("pve5", GIB)]
    assert later["storage"][0]["nodes"] == "pve1,pve2,pve4,pve5"
    assert later == what_if(GIVEN, add_nodes="2") == what_if(GIVEN, add_nodes="pve4, pve5")
    own = what_if(GIVEN, add_nodes={"name": "big", "memory": "1 TB", "cores": 96, "like": "PVE3"})
    assert (own["nodes"][3]["maxmem"], own["nodes"][3]["maxcpu"]) == (1024 * GIB, 96)
    assert own["storage"] == GIVEN["storage"]
    assert before == GIVEN


def test_growth_shows_in_the_audit():
    later = what_if(GIVEN, grow="50 %")
    assert (later["guests"][0]["maxmem"], later["nodes"][0]["mem"]) == (36 * GIB, 37 * GIB)
    assert later["guests"][0]["cpu"] == 0.375
    assert is_safe(GIVEN)
    assert not is_safe(later)
    assert is_safe(what_if(GIVEN, grow=50, add_nodes=1))


def test_a_retired_nodes_guests_move_as_in_a_drain():
    idle, outside = stopped(sized(200, "pve3", 4)), sized(201, "pve3", 4)
    rules = [rule("near", GUESTS[2:], nodes="pve3:2,pve2:1")]
    given = cluster([*GUESTS, idle, outside], rules=rules)
    given["resources"].pop()
    later = what_if(given, remove_nodes="pve3.example.com")
    homes = by(later["guests"], "vmid", "node")
    assert (homes[103], homes[201]) == ("pve2", "pve1")
    assert homes[200] != "pve3"
    assert by(later["nodes"], "node", "mem") == {"pve1": 29 * GIB, "pve2": 49 * GIB}
    assert later["rules"][0]["nodes"] == "pve2:1"


def test_one_policy_serves_before_and_after():
    policy = {
        "zones": {"a": ["pve1", "pve2"], "b": ["PVE3.example.com", "pve4"]},
        "rules": [
            {"name": "near", "resources": "app-3", "nodes": ["pve3", "pve4"], "strict": True},
            {"name": "home", "resources": "app-2", "nodes": ["pve3"]},
        ],
        "spread": [{"name": "web", "guests": "app-1"}],
    }
    later = what_if(GIVEN, policy, add_nodes=1, remove_nodes="pve3")
    assert by(later["guests"], "name", "node")["app-3"] == "pve4"
    assert by(later["rules"], "rule", "nodes") == {"near": "pve4", "spread-web-a": "pve1,pve2"}
    assert list(load_filter("audit")(later, policy)["failover"]) == ["pve1", "pve2", "pve4"]
    assert what_if(later, policy) == later
    with pytest.raises(AnsibleFilterError, match="there is no node 'pve5'"):
        load_filter("audit")(later, {"zones": {"a": ["pve5"]}})


def test_a_new_node_has_the_bridges_of_the_one_that_it_is_like():
    nodes = [node(name, network=[{"iface": "vmbr0", "type": "bridge"}]) for name in ("a1", "a2")]
    assert what_if(cluster([], nodes), add_nodes=1)["nodes"][2]["bridges"] == ["vmbr0"]


def test_guests_that_find_no_node_are_named():
    with pytest.raises(AnsibleFilterError, match=r"(?s)these guests have no node.*\(app-\d\)"):
        what_if(GIVEN, remove_nodes=["pve2", "pve3"])
    later = what_if(GIVEN, remove_nodes=["pve2", "pve3"], remove_guests="app-2")
    assert by(later["guests"], "vmid", "node") == {101: "pve1", 103: "pve1"}
    assert len(later["resources"]) == 2


def test_new_guests_go_where_they_fit_if_no_node_is_safe():
    assert is_safe(what_if(GIVEN, POLICY, add_guests={"name": "a", "memory": "8G"}))
    assert not is_safe(what_if(GIVEN, POLICY, add_guests=[{"memory": "30G"}] * 3))
    with pytest.raises(AnsibleFilterError, match="huge: pve1 would be 62 GiB short"):
        what_if(GIVEN, POLICY, add_guests={"name": "huge", "memory": "100G"})


def test_a_changed_snapshot_of_a_live_cluster_works_with_the_forecast_and_the_lab():
    with DirectLab(GIVEN) as lab:
        read = run_module("cluster_info", lab, gather=["details", "history"])["snapshot"]
    policy = {"rules": [{"name": "near", "resources": "web", "nodes": ["pve1", "pve2"]}]}
    new = {"name": "web", "memory": "4G", "disk": 8, "storage": "nas"}
    later = what_if(read, policy, add_nodes=1, remove_nodes="pve1", add_guests=new, grow=10)
    assert load_filter("forecast")(later)["moves"] == []
    with DirectLab(later) as lab:
        lab.rounds(3)
        played = run_module("cluster_info", lab)["snapshot"]
    assert by(played["guests"], "name", "node") == by(later["guests"], "name", "node")
    assert by(played["guests"], "name", "node")["web"] == "pve2"


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"remove_nodes": "pve9"}, "remove_nodes: there is no node 'pve9'"),
        ({"remove_nodes": "pve1 pve2 pve3"}, "no node would be left"),
        ({"add_nodes": "PVE1"}, "'PVE1' is taken"),
        ({"add_nodes": 100_000}, "add_nodes: expected a number from 0 to 64"),
        ({"add_nodes": "two"}, "add_nodes: expected a .*number"),
        ({"add_nodes": {"memory": 0}}, "holds nothing"),
        ({"add_guests": {"name": "app-1", "memory": "1G"}}, "exists already"),
        ({"remove_guests": "ap-1"}, "matches no guest"),
        ({"add_guests": {"memory": "1G"}, "policy": {"resources": [{"guests": "x"}]}}, "no guest"),
        ({"grow": 0.2}, "Write 20 for 20 %"),
        ({"growth": 20}, "Did you mean 'grow'"),
    ],
)
def test_bad_input_names_its_cause(changes, told):
    with pytest.raises(AnsibleFilterError, match=told):
        what_if(GIVEN, **changes)
