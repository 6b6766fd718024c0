"""The verdict: healthy clusters, unknowns, waivers, and clusters that nobody built for it."""

import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.evenkeel.pve.plugins.filter.audit import FilterModule, audit
from support.audited import BALANCING, NOW, apart, cluster, found, guest, only, rule, trio, wired
from support.clusters import enrolled, snapshot, vm
from support.modules import run_module
from support.recordings import cases

NEVER_USED = {"master": None, "timestamp": None, "armed_state": "standby"}
ENROL_ALL = {"resources": [{"guests": ["all"]}]}


def troubles(result):
    return [one["id"] for one in result["findings"] if one["severity"] != "info"]


@pytest.mark.parametrize("policy", [None, "", {}, {"crs": {"auto_rebalance": True}}])
def test_a_healthy_cluster_hears_only_what_a_reboot_does(policy):
    result = audit(cluster(), policy)
    assert (result["ready"], result["verdict"]) == (True, "ready")
    assert [one["id"] for one in result["findings"]] == ["shutdown-policy"]


@pytest.mark.parametrize("policy", [None, ENROL_ALL])
@pytest.mark.parametrize("manager", [NEVER_USED, {"timestamp": NOW - 9000}])
def test_without_resources_an_idle_manager_is_healthy(manager, policy):
    assert troubles(audit(cluster(resources=[], manager=manager), policy)) == []


def test_with_resources_a_missing_master_or_silent_agent_is_not():
    assert "no master" in only(cluster(manager=NEVER_USED), "ha-manager-stale")["message"]
    silent = {
        "services": {"vm:101": {"state": "started", "node": "pve2"}},
        "agents": {"pve2": {"timestamp": NOW - 300}, "pve3": {"timestamp": NOW - 300}},
    }
    assert only(cluster(manager=silent), "ha-manager-stale")["subjects"] == ["pve2"]


@pytest.mark.parametrize("in_ha", [True, False])
def test_the_labs_defaults_are_a_healthy_cluster(start_lab, in_ha):
    guests = [vm(100 + n, f"pve{n % 3 + 1}") for n in range(6)]
    keys = {"resources": enrolled(guests), "crs": BALANCING} if in_ha else {}
    lab = start_lab(snapshot(guests, **keys))
    read = run_module("cluster_info", lab, gather=["details", "history"])["snapshot"]
    assert troubles(audit(read)) == []


def test_what_a_bare_snapshot_lacks_is_unknown():
    guests = [vm(100, "pve1"), vm(101, "pve2"), vm(102, "pve3")]
    result = audit(snapshot(guests, resources=enrolled(guests), crs=BALANCING))
    assert result["verdict"] == "incomplete"
    assert {one["severity"] for one in result["findings"]} == {"unknown"}
    assert set(troubles(result)) == {
        "version-too-old",
        "ha-manager-stale",
        "ha-disarmed",
        "resource-in-error",
        "clock-skew",
        "corosync-shared-link",
        "corosync-single-link",
        "guest-immobile",
        "balancer-during-backup",
    }


def test_quorum_is_counted_when_the_snapshot_does_not_state_it():
    nodes = ["pve1", wired("pve2", status="offline"), wired("pve3", status="offline")]
    assert only(cluster(nodes=nodes, quorate=None), "no-quorum")["subjects"] == ["pve2", "pve3"]


def test_a_qdevice_that_is_not_connected_gives_no_vote():
    data = cluster(trio()[:2], ["pve1", "pve2"], qdevice={"State": "Connect failed"})
    assert "not connected" in only(data, "too-few-nodes")["message"]


def test_the_policy_is_blamed_only_for_the_watchdogs_that_it_arms():
    guests = [*trio(), guest(103, "pve1"), guest(104, "pve2")]
    data = cluster(guests, resources=enrolled(guests[:1]))
    findings = found(data, "blast-radius", {"resources": [{"guests": [101]}]})
    states = {one["data"]["node"]: (one["data"]["watchdog"], one["severity"]) for one in findings}
    assert states == {
        "pve1": ("armed", "info"),
        "pve2": ("policy", "warning"),
        "pve3": ("idle", "info"),
    }


def test_a_rule_that_the_policy_brings_is_no_warning_for_the_moves_that_it_causes():
    data = cluster([guest(100, "pve1"), guest(101, "pve1")])
    wanted = {"rules": [{"name": "db", "affinity": "negative", "resources": [100, 101]}]}
    assert only(data, "rule-violated", wanted)["severity"] == "info"


def test_failback_is_foretold_for_a_node_that_is_away():
    nodes = ["pve1", "pve2", wired("pve3", status="maintenance")]
    data = cluster(trio()[:2], nodes, rules=[rule("home", [100], nodes="pve3")])
    assert "to pve3 once that is back" in only(data, "failback-moves")["message"]


def test_a_stopped_rival_stalls_the_balancer_and_no_margin_is_offered():
    heavy = {"maxmem": 2**34, "mem": 2**34}
    guests = [guest(100, "pve1", **heavy), guest(101, "pve2", status="stopped")]
    data = cluster(
        [*guests, guest(102, "pve1", **heavy), guest(103, "pve3", **heavy)],
        resources=enrolled(guests),
        rules=[apart("db", 100, 101)],
        crs=BALANCING,
    )
    finding = only(data, "balancer-stalled")
    assert (finding["data"]["reason"], finding["policy_lines"]) == ("blocked", "")


@pytest.mark.parametrize(
    ("names", "paired"),
    [
        (["dc01", "DC02"], True),
        (["pg-primary", "pg-replica"], True),
        (["ns1.example.com", "ns2.example.com"], True),
        (["ns1.example.com", "ns2.example.org"], False),
        (["vm100", "vm101"], False),
        (["web-1", "web-2", "web-3", "web-4"], False),
    ],
)
def test_names_that_suggest_a_pair(names, paired):
    guests = [guest(100 + i, "pve1", name=name) for i, name in enumerate(names)]
    assert bool(found(cluster(guests), "undeclared-pair")) == paired


def tied_pair():
    usb = {"usb0": "host=1-2"}
    return cluster([guest(100, "pve1", usb, name="pbx"), guest(101, "pve2", usb)])


def accepting(**keys):
    return {"accept": [{"finding": "guest-immobile", "reason": "Moved by hand.", **keys}]}


@pytest.mark.parametrize("keys", [{}, {"subjects": ["pbx", 101]}, {"subjects": ["vm:100", "101"]}])
def test_an_accepted_finding_stays_with_its_reason_and_blocks_nothing(keys):
    result = audit(tied_pair(), accepting(**keys))
    (finding,) = (one for one in result["findings"] if one["id"] != "shutdown-policy")
    assert result["ready"]
    assert (finding["severity"], finding["raised_as"]) == ("info", "blocker")
    assert finding["message"].endswith("Accepted: Moved by hand.")


def test_accepting_one_guest_does_not_accept_another():
    finding = only(tied_pair(), "guest-immobile", accepting(subjects=["pbx"]))
    assert finding["severity"] == "blocker"
    assert "not for vm:101" in finding["message"]


@pytest.mark.parametrize(
    ("data", "policy", "message"),
    [
        (cluster(), accepting(finding="guest-imobile"), "Did you mean .guest-immobile"),
        ({"guests": []}, None, "not a snapshot"),
        (cluster(), {"resources": [{"guests": ["nobody"]}]}, "nobody"),
    ],
)
def test_the_filter_names_a_mistake(data, policy, message):
    with pytest.raises(AnsibleFilterError, match=message):
        FilterModule().filters()["audit"](data, policy=policy)


@pytest.mark.parametrize(
    "name",
    [
        *(f"scheduler/{one}" for one in ("balance", "failover", "placement", "rules", "settle")),
        "plans/plans",
    ],
)
@pytest.mark.slow
def test_every_recorded_cluster_gets_a_verdict_that_agrees_with_the_recording(name):
    for case in cases(name):
        result = audit(case["cluster"])
        assert json.loads(json.dumps(result, allow_nan=False))["verdict"] != "ready", case["id"]
        expect, lost = case["expect"], case.get("ask", {}).get("lose", ())
        if "rejected" in expect:
            ignored = [one for one in result["findings"] if one["id"] == "rule-ignored"]
            named = {name for one in ignored for name in one["subjects"] if ":" not in name}
            assert named == {one["rule"] for one in expect["rejected"]}, case["id"]
        if len(lost) == 1:
            loss = result["failover"][lost[0]]
            assert loss["recovered"].items() <= expect["placement"].items(), case["id"]
            assert set(loss["stranded"]) <= set(expect["recovery"]), case["id"]
