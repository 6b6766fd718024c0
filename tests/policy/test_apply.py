"""The module behind the playbook `apply`, against the lab."""

from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    Pause,
    Pins,
    Rollout,
    Stop,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.converge import (
    converge,
)
from support.clusters import ct, enrolled, node, snapshot, vm
from support.modules import open_session, run_module
from support.policies import ALL_ENROLLED, GUESTS, node_rule, small

ON = {"mode": "dynamic", "auto_rebalance": True}
STORED_ON = {"ha": "dynamic", "ha-auto-rebalance": "1"}
GPU = vm(110, "pve2", name="gpu-1", config={"hostpci0": "0000:01:00.0"})


def apply(lab, policy, **options):
    return run_module("policy_apply", lab, policy=policy, **options)


def note(lab, *entries):
    session = open_session(lab)
    for entry in entries:
        converge(session, lambda have, entry=entry: replace(have, notes=have.notes.put(entry)))
    session.close()


def pins(lab):
    return {sid for sid, resource in lab.cluster().resources.items() if resource.pinned}


@pytest.mark.parametrize(
    "crs", [{}, {"ha": "dynamic", "ha-auto-rebalance": "0"}, {"ha-auto-rebalance": "1"}]
)
def test_off_stays_off_until_asked(start_lab, crs):
    lab, policy = start_lab(small(crs=crs)), {"crs": {**ON, "threshold": 20}}
    assert "evenkeel_balancer_on" in apply(lab, policy, balancer_on="")["drift"][0]
    assert (lab.cluster().crs.balancing, lab.cluster().crs.threshold) == (False, 20)
    assert not apply(lab, policy, balancer_on="false")["changed"]
    assert apply(lab, policy, balancer_on="yes")["drift"] == []
    assert lab.cluster().crs.balancing


def test_a_pin_stays_until_asked(start_lab):
    lab = start_lab(small(resources=[{"sid": "vm:100", "auto-rebalance": 0}]))
    policy = {"resources": [{"guests": 100, "auto_rebalance": True, "comment": "db"}]}
    assert "vm:100 (db-1)" in apply(lab, policy)["held"][0]
    assert (pins(lab), lab.cluster().resources["vm:100"].comment) == ({"vm:100"}, "db")
    apply(lab, policy, balancer_on=True)
    assert pins(lab) == set()


def test_an_emergency_stop_ends_only_when_asked_and_a_pause_never(start_lab):
    lab = start_lab(small(crs={"ha": "dynamic"}))
    note(lab, Stop(), Pause("upgrade"))
    assert not apply(lab, {"crs": ON})["changed"]
    assert "upgrade" in apply(lab, {"crs": ON}, balancer_on=True, fail_on_drift=True)["held"][0]
    after = lab.cluster()
    assert not after.crs.balancing
    assert after.notes.entries.keys() == {Pause.KEY}


@pytest.mark.parametrize(
    ("rollout", "pinned", "noted"),
    [
        (Rollout(5, observing_since=1), {"vm:100", "vm:101", "ct:200"}, "100-101"),
        (Rollout(7), {"vm:100", "vm:101", "ct:200"}, "100-101"),
        (Rollout(7, observing_since=1), {"vm:100", "ct:200"}, "100"),
    ],
)
def test_a_rollout_keeps_its_scope(start_lab, rollout, pinned, noted):
    lab = start_lab(small(crs=STORED_ON, resources=[{"sid": "vm:100", "auto-rebalance": 0}]))
    note(lab, rollout, Pins("100"))
    policy = {
        "crs": {"threshold": 5},
        "resources": ["dns", {"guests": "100-102", "auto_rebalance": True}],
        "rollout": {"pilot": "pool:web"},
    }
    apply(lab, policy, balancer_on=True, fail_on_drift=True)
    assert (pins(lab), lab.cluster().notes.get(Pins).rollout) == (pinned, noted)
    assert lab.cluster().crs.stored == STORED_ON
    assert not [write for write in lab.writes() if "vm:101" in write["path"]], "pinned too late"
    assert not apply(lab, policy, balancer_on=True)["changed"]


def test_guests_that_a_move_would_harm_are_opted_out_before_the_balancer_goes_on(start_lab):
    guests = [vm(100, "pve1"), GPU, ct(200, "pve1")]
    lab = start_lab(small(guests, resources=enrolled(guests)))
    result = apply(lab, {"crs": ON}, balancer_on=True)
    assert result["pinned"] == {
        "vm:110": "hostpci0 passes a PCI device through",
        "ct:200": "is a container, so a move restarts it",
    }
    assert [write["path"].rsplit("/", 1)[1] for write in lab.changes()] == [
        "vm:110",
        "ct:200",
        "options",
    ]
    assert (pins(lab), lab.cluster().crs.balancing) == ({"vm:110", "ct:200"}, True)


def test_a_guest_that_cannot_start_everywhere_is_confined_for_good(start_lab):
    lab, policy = start_lab(small([*GUESTS, GPU])), {"resources": ["all"], "rules": []}
    result = apply(lab, policy, prune=True)
    [rule] = lab.cluster().rules.values()
    assert (rule.resources, rule.nodes, rule.strict) == ({"vm:110"}, {"pve2": 0}, True)
    assert f"{rule.name} keeps vm:110 (gpu-1) on pve2" in "\n".join(result["progress"])
    assert not apply(lab, policy, prune=True)["changed"]

    own = {"name": "gpu", "resources": "gpu-1", "nodes": "pve2"}
    assert "Make that rule strict" in apply(lab, {"rules": [own]}, fails=True)["msg"]
    apply(lab, {"rules": [{**own, "strict": True}]})
    assert lab.cluster().rules.keys() == {"gpu"}


@pytest.mark.parametrize("failing", [2, 3])
def test_a_rerun_confines_a_guest_whose_enrolment_was_cut_off(start_lab, failing):
    lab, policy = start_lab(small([GPU])), {"resources": [110]}
    lab.event(f"fault refuse write={failing}")
    apply(lab, policy, fails=True)
    apply(lab, policy)
    after = lab.cluster()
    assert [rule.resources for rule in after.rules.values()] == [{"vm:110"}]
    assert after.resources["vm:110"].comment is None


def test_needs_that_cannot_be_read_are_warned_of(start_lab):
    lab = start_lab(small([vm(100, "pve1", config={"scsi0": "local-lvm:vm-100-disk-0"})]))
    token = lab.token("Sys.Audit,Sys.Console,VM.Audit,Pool.Audit")
    warnings = apply(lab, {"resources": [100]}, **token)["warnings"]
    assert any("scsi0 is on the storage local-lvm" in warning for warning in warnings)


def test_a_rule_that_lets_a_guest_stray_needs_the_finding_accepted(start_lab):
    lab = start_lab(small([GPU]))
    rule = {"name": "gpu", "resources": 110, "nodes": "pve2:2,pve1", "strict": True}
    policy = {"resources": [110], "rules": [rule]}
    assert "can start only on pve2" in apply(lab, policy, fails=True)["msg"]
    assert lab.writes() == []
    accept = {"finding": "guest-immobile", "subjects": "gpu-1", "reason": "the same card in both"}
    assert apply(lab, {**policy, "accept": [accept]})["confining_rules"] == []


def test_too_many_moves_stop_with_the_list(start_lab):
    guests = [vm(100 + number, "pve1") for number in range(11)]
    lab = start_lab(small(guests, resources=enrolled(guests)))
    policy = {"rules": [{"name": "east", "resources": "all", "nodes": "pve2"}]}
    assert "(guest110) from pve1 to pve2" in apply(lab, policy, max_moves="", fails=True)["msg"]
    assert lab.writes() == []
    assert len(apply(lab, policy, max_moves="11")["expected_moves"]) == 11


def test_the_drift_check_fails_only_on_drift_and_writes_nothing(start_lab):
    lab = start_lab(small(resources=ALL_ENROLLED, rules=[node_rule("home", "vm:100", "pve1")]))
    rule = {"name": "home", "resources": 100, "nodes": "pve1"}
    checking = {"check": True, "fail_on_drift": "true"}
    assert apply(lab, {"rules": [rule]}, **checking)["drift"] == []
    assert len(lab.requests()) <= 10
    result = apply(lab, {"rules": [{**rule, "strict": True}]}, fails=True, **checking)
    assert "update rule home: strict true" in result["msg"]
    assert lab.writes() == []


def test_an_old_cluster_enrols_a_container(start_lab):
    lab = start_lab(small(lab={"version": "9.1.4"}))
    apply(lab, {"crs": "static", "resources": ["dns"]})
    assert lab.cluster().resources["ct:200"].auto_rebalance is None


def test_comments_round_trip(start_lab):
    lab, text = start_lab(small(resources=ALL_ENROLLED)), "Zürich \u2013 日本 100%41"
    policy = {
        "resources": [{"guests": 100, "comment": "Zürich 100%41"}],
        "rules": [{"name": "home", "resources": 100, "nodes": "pve1", "comment": text}],
    }
    apply(lab, policy)
    assert lab.get("/cluster/ha/rules/home")["comment"] == text
    assert not apply(lab, policy)["changed"]


def test_export_never_overwrites_the_users_file(start_lab, tmp_path):
    lab, dest = start_lab(small(resources=ALL_ENROLLED)), tmp_path / "policy.yml"
    options = {"dest": dest, "output_dir": tmp_path / "out"}
    assert run_module("policy_export", lab, check=True, **options)["changed"]
    assert not dest.exists()
    run_module("policy_export", lab, **options)
    assert "- vm:100  # db-1\n" in dest.read_text()
    assert not run_module("policy_export", lab, **options)["changed"]
    dest.write_text("# mine")
    assert run_module("policy_export", lab, **options)["path"].startswith(str(tmp_path / "out"))
    assert dest.read_text() == "# mine"


def test_enrolling_stays_within_the_request_budget(start_lab):
    nodes = [f"pve{number}" for number in range(1, 6)]
    lab = start_lab(snapshot([vm(100 + n, nodes[n % 5]) for n in range(20)], nodes))
    for changes, most in ((21, 2 * 21 + 20 + 2 * len(nodes) + 23), (0, 10)):
        earlier = len(lab.requests())
        assert len(apply(lab, {"crs": "dynamic", "resources": "all"})["writes"]) == changes
        assert len(lab.requests()) - earlier <= most


def test_processors_are_read_for_a_guest_that_depends_on_them(start_lab):
    nodes = [node(f"pve{n}", cpuinfo={"model": f"Model {n}", "flags": "sse"}) for n in (1, 2, 3)]
    guest = vm(110, "pve2", config={"cpu": "host"})
    lab = start_lab(snapshot([guest], nodes, crs=STORED_ON))
    result = apply(lab, {"resources": [110]})
    assert (list(result["pinned"]), result["warnings"]) == (["vm:110"], [])
