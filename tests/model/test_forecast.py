"""What the recordings leave out: endless balancing, gaps in a snapshot, and bad arguments."""

import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.evenkeel.pve.plugins.module_utils._model.load import cluster_imbalance
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler import forecast as model
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.filters import load_filter
from support.playbooks import run_playbook

forecast, effective_rules = load_filter("forecast"), load_filter("effective_rules")


def balancing(mode="static", **settings):
    tuning = {f"ha-auto-rebalance-{key.replace('_', '-')}": one for key, one in settings.items()}
    return {"ha": mode, "ha-auto-rebalance": 1, **tuning}


def managed(guests, **keys):
    return snapshot(guests, resources=enrolled(guests), **keys)


def equal_guests(*counts):
    homes = [f"pve{number}" for number, many in enumerate(counts, 1) for _guest in range(many)]
    return [vm(100 + index, home) for index, home in enumerate(homes)]


def resource_rule(affinity, *sids):
    keys = {"type": "resource-affinity", "affinity": affinity, "resources": ",".join(sids)}
    return {"rule": affinity, **keys}


@pytest.mark.parametrize(
    ("counts", "margin", "moves"),
    [
        ((14, 0, 0), 10, True),
        ((15, 0, 0), 10, False),
        ((20, 20, 0), 10, False),
        ((30, 0, 0), 1, True),
    ],
)
def test_the_margin_stalls_on_many_small_guests(counts, margin, moves):
    answer = forecast(managed(equal_guests(*counts), crs=balancing(margin=margin)))
    assert bool(answer["migrations"]) == moves


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("method", ["bruteforce", "topsis"])
def test_margin_zero_oscillates(mode, method):
    crs = balancing(mode, margin=0, threshold=5, method=method)
    answer = forecast(managed(equal_guests(2, 1, 1), crs=crs))
    assert answer["reason"] == "oscillates"
    assert len(answer["migrations"]) < 10


def test_a_container_without_a_cpu_limit_oscillates_with_restarts():
    answer = forecast(managed([ct(100, "pve1", maxcpu=0, maxmem=32 * GIB)], crs=balancing()))
    assert answer["reason"] == "oscillates"
    assert {move["how"] for move in answer["migrations"]} == {"relocate"}


def test_a_long_hold_takes_no_longer():
    answer = forecast(managed(equal_guests(3, 0, 0), crs=balancing(hold_duration=10**9)))
    assert [move["round"] for move in answer["migrations"]] == [10**9, 2 * 10**9 + 1]
    assert answer["reason"] == "below_threshold"


@pytest.mark.parametrize(("limit", "moves"), [(0, 0), ("2", 2), (2.0, 2)])
def test_max_moves(limit, moves):
    answer = forecast(managed(equal_guests(9, 0, 0), crs=balancing()), max_moves=limit)
    assert (answer["reason"], len(answer["migrations"])) == ("max_moves", moves)
    assert sum(home != "pve1" for home in answer["placement"].values()) == moves


def test_a_container_leader_restarts_its_vms():
    guests = [ct(100, "pve1"), vm(101, "pve1"), vm(102, "pve1"), vm(103, "pve1")]
    rules = [resource_rule("positive", "ct:100", "vm:101")]
    moves = forecast(managed(guests, crs=balancing(), rules=rules), max_moves=1)["moves"]
    assert [(move["sid"], move["how"]) for move in moves] == [
        ("ct:100", "relocate"),
        ("vm:101", "relocate"),
    ]


def test_the_balancer_goes_on_after_a_loss():
    cluster = managed(equal_guests(1, 7, 0), crs=balancing())
    answer = forecast(cluster, lose="pve1")
    assert answer["moves"][0] == {
        "sid": "vm:100",
        "source": "pve1",
        "target": "pve3",
        "how": "recover",
    }
    assert answer["migrations"]
    assert answer["final_imbalance"] <= 30


def test_losing_quorum_is_told():
    cluster = managed(equal_guests(1, 1, 1))
    assert forecast(cluster, lose=["pve1"])["quorate"] is True
    everything = forecast(cluster, lose="pve1, PVE2 pve3")
    assert everything["quorate"] is False
    assert everything["recovery"] == ["vm:100", "vm:101", "vm:102"]


def test_guests_of_a_node_that_is_already_down_are_recovered():
    guest = {"vmid": 100, "type": "qemu", "node": "pve1", "status": "unknown"}
    cluster = snapshot([vm(101, "pve2")], [node("pve1", status="offline"), "pve2", "pve3"])
    cluster |= {"guests": [*cluster["guests"], guest], "resources": [{"sid": "vm:100"}]}
    assert forecast(cluster)["placement"] == {"vm:100": "pve3"}


@pytest.mark.parametrize(
    ("service", "ends_on"),
    [
        ({"state": "migrate", "node": "pve1", "target": "pve3"}, "pve3"),
        ({"state": "started", "node": "pve1", "maintenance_node": "pve2"}, "pve2"),
        ({"state": "error", "node": "pve1", "maintenance_node": "pve2"}, "pve1"),
        ({"state": "freeze", "node": "pve1"}, "pve1"),
    ],
)
def test_the_managers_state_counts(service, ends_on):
    cluster = managed([vm(100, "pve1")], manager={"services": {"vm:100": service}})
    assert forecast(cluster)["placement"] == {"vm:100": ends_on}


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_without_figures_rules_hold_and_load_is_unknown(mode):
    cluster = {
        "nodes": [{"node": "pve1"}, {"node": "pve2"}],
        "guests": [
            {"vmid": n, "type": "qemu", "node": "pve1", "status": "running"} for n in (1, 2)
        ],
        "resources": [{"sid": "vm:1"}, {"sid": "vm:2"}],
        "rules": [resource_rule("negative", "vm:1", "vm:2")],
        "crs": balancing(mode),
    }
    answer = forecast(cluster)
    assert set(answer["placement"].values()) == {"pve1", "pve2"}
    assert (answer["imbalance"], answer["final_imbalance"], answer["reason"]) == (
        None,
        None,
        "unknown",
    )
    assert answer["unknown"] == ["pve1", "pve2", "vm:1", "vm:2"]


def test_one_unmeasured_guest_is_not_taken_for_idle():
    cluster = managed(equal_guests(6, 0, 0), crs=balancing("dynamic"))
    del cluster["guests"][0]["cpu"]
    answer = forecast(cluster)
    assert (answer["reason"], answer["unknown"]) == ("unknown", ["vm:100"])
    assert answer["imbalance"] > 30


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_the_cluster_afterwards_is_at_rest(mode):
    cluster = parse_snapshot(managed(equal_guests(9, 1, 0), crs=balancing(mode)))
    outcome = model.forecast(cluster)
    assert outcome.moves
    assert cluster_imbalance(outcome.after) == pytest.approx(outcome.final_imbalance)
    assert model.forecast(outcome.after).moves == []


def test_a_policy_is_applied_in_thought():
    cluster = snapshot([vm(100, "pve1", name="db-1"), vm(101, "pve1", name="db-2")])
    untouched = json.dumps(cluster)
    rule = {"type": "resource-affinity", "affinity": "negative", "resources": ["db-*"]}
    policy = {"resources": [{"guests": ["all"]}], "rules": [{"name": "db", **rule}]}
    assert effective_rules(cluster, policy=policy)["apart"] == [["vm:100", "vm:101"]]
    # The first still occupies pve1 while it migrates, so the second leaves too.
    assert forecast(cluster, policy)["placement"] == {"vm:100": "pve2", "vm:101": "pve3"}
    assert json.dumps(cluster) == untouched


@pytest.mark.parametrize("start", [101, "101", "vm:101", ["web"], "tag:late"])
def test_start_takes_selectors(start):
    guests = [vm(100, "pve1"), stopped(vm(101, "pve1", name="web", tags="late"))]
    cluster = managed(guests, crs={"ha": "static", "ha-rebalance-on-start": 1})
    assert forecast(cluster, start=start)["placement"]["vm:101"] == "pve2"


def test_empty_survey_answers_are_no_arguments():
    cluster = managed(equal_guests(4, 0, 0), crs=balancing())
    assert forecast(cluster, policy="", lose="", start="", max_moves="") == forecast(cluster)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lose": ["pve9"]}, "lose: there is no node 'pve9'"),
        ({"lose": {"pve1": 1}}, "lose: expected text"),
        ({"loose": ["pve1"]}, "no option 'loose'. Did you mean 'lose'"),
        ({"lose": "pve1", "maintenance": "pve1"}, "pve1 is named in two events"),
        ({"maintenance": "pve1", "maintenance_cycle": "pve1"}, "pve1 is named in two events"),
        ({"maintenance": "pve3"}, "pve3 is offline"),
        ({"max_moves": -1}, "max_moves: expected a number"),
        ({"max_moves": 1.5}, "max_moves: expected a whole number"),
        ({"max_moves": True}, "max_moves: expected a number"),
        ({"start": [100]}, "HA does not manage vm:100"),
        ({"start": [999]}, "start: .*999"),
        ({"policy": {"crs": {"mode": "fast"}}}, "expected one of"),
    ],
)
def test_bad_arguments(arguments, message):
    cluster = snapshot([vm(100, "pve1")], ["pve1", "pve2", node("pve3", status="offline")])
    with pytest.raises(AnsibleFilterError, match=message):
        forecast(cluster, **arguments)


@pytest.mark.playbook
def test_the_filters_in_a_playbook(tmp_path):
    checks = [
        "(cluster | evenkeel.pve.forecast).migrations | length == 2",
        "(cluster | evenkeel.pve.forecast(lose=['pve1'], max_moves='0')).recovery == []",
        "(cluster | evenkeel.pve.effective_rules(policy={})).rejected == []",
        "(cluster | evenkeel.pve.tune).verdict == 'unknown'",
    ]
    tasks = [
        {"ansible.builtin.assert": {"that": checks}},
        {"ansible.builtin.debug": {"msg": "{{ cluster | evenkeel.pve.forecast(lose='pve9') }}"}},
    ]
    (tmp_path / "play.yml").write_text(
        json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    )
    cluster = managed(equal_guests(3, 0, 0), crs=balancing())
    output = run_playbook("play.yml", tmp_path, variables={"cluster": cluster}, fails=True)
    assert "All assertions passed" in output
    assert "lose: there is no node 'pve9'" in output
