"""What the writing modules leave on the cluster."""

from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import BEGIN, Pause, Stop
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.converge import (
    converge,
)
from support.clusters import node, snapshot, vm
from support.modules import open_session, run_module

PIN = {"name": "pin", "type": "node-affinity", "resources": [100], "nodes": ["pve1"]}
APART = {"name": "apart", "type": "resource-affinity", "affinity": "negative"}


def settle(module, lab, **options):
    """Check mode foretells the writes and makes none; a second run changes nothing."""
    made, changed = len(lab.writes()), len(lab.changes())
    foretold = run_module(module, lab, check=True, diff=True, **options)
    assert len(lab.writes()) == made
    result = run_module(module, lab, diff=True, **options)
    assert result["changed"]
    assert (result["writes"], result["diff"]) == (foretold["writes"], foretold["diff"])
    assert len(lab.changes()) == changed + len(result["writes"])
    made = len(lab.writes())
    assert not run_module(module, lab, **options)["changed"]
    assert len(lab.writes()) == made
    return result


def test_crs_is_merged_and_cleared_with_delete(start_small):
    lab = start_small(crs={"ha": "dynamic", "ha-rebalance-on-start": 1})
    lab.put("/cluster/options", keyboard="de")
    result = settle("crs", lab, margin="15", threshold="")
    assert lab.cluster().crs.stored == {
        "ha": "dynamic",
        "ha-rebalance-on-start": "1",
        "ha-auto-rebalance": "0",
        "ha-auto-rebalance-margin": "15",
    }
    assert (result["crs"]["margin"], result["crs"]["threshold"]) == (15, 30)
    assert "ha-auto-rebalance-margin" in result["diff"]["after"]["crs"]
    settle("crs", lab, state="absent")
    assert lab.changes()[-1]["params"] == {"delete": "crs"}
    assert lab.get("/cluster/options")["keyboard"] == "de"


@pytest.mark.parametrize("text", ["", "one line", "# Zürich ✓\n\n  100% %41 {{ x }}  \n"])
def test_the_users_description_is_kept_to_the_byte(lab, text):
    lab.put("/cluster/options", description=text)
    stored = lab.get("/cluster/options")["description"]
    session = open_session(lab)
    for since in (1, 2):
        converge(session, lambda c, since=since: replace(c, notes=c.notes.put(Pause(since=since))))
        assert lab.get("/cluster/options")["description"].startswith(stored)
        assert lab.cluster().notes.get(Pause) == Pause(since=since)
    converge(session, lambda cluster: replace(cluster, notes=cluster.notes.drop(Pause)))
    assert lab.get("/cluster/options")["description"] == stored


def test_an_edit_of_the_description_during_our_run_is_kept(lab):
    converge(
        open_session(lab),
        lambda cluster: replace(cluster, notes=cluster.notes.put(Stop(1))),
        before_writes=lambda *_states: lab.put("/cluster/options", description="typed just now"),
    )
    assert lab.get("/cluster/options")["description"].startswith("typed just now\n")


def test_the_balancer_can_be_stopped_although_our_notes_are_damaged(start_small):
    lab = start_small(crs={"ha": "dynamic", "ha-auto-rebalance": 1})
    lab.put("/cluster/options", description=BEGIN)
    assert "damaged" in run_module("crs", lab, fails=True, margin=5)["msg"]
    stops = [run_module("rollout_rollback", lab, to="balancer") for _stop in range(2)]
    assert [stop["changed"] for stop in stops] == [True, False]
    assert lab.changes()[-1]["params"] == {"crs": "ha=dynamic,ha-auto-rebalance=0"}


def test_guests_are_enrolled_in_their_power_state(lab):
    settle("ha_resource", lab, guests=[106, 107, 200])
    lab.rounds(4)
    cluster = lab.cluster()
    assert [cluster.guests[sid].running for sid in ("vm:106", "vm:107")] == [True, False]
    assert cluster.resources["ct:200"].pinned


def test_omitted_fields_stay(lab):
    settle("ha_resource", lab, guests=107, max_restart=5, failback=False, auto_rebalance="no")
    before = lab.cluster().resources["vm:107"]
    settle("ha_resource", lab, guests=107, comment="café 100%")
    assert lab.cluster().resources["vm:107"] == replace(before, comment="café 100%")
    settle("ha_resource", lab, guests=107, comment="")
    assert lab.cluster().resources["vm:107"] == before


def test_a_resource_comment_that_proxmox_would_garble_is_refused(lab):
    result = run_module("ha_resource", lab, fails=True, guests=100, comment="a \u2013 b")
    assert "garble" in result["msg"]
    assert not lab.writes()


def test_removal_by_bare_id_shows_the_rule_that_goes_too(lab):
    settle("ha_rule", lab, **APART, resources=[100, 101])
    result = settle("ha_resource", lab, guests=100, state="absent")
    assert set(result["diff"]["before"]) == {"resource vm:100", "rule apart"}
    assert "apart" in result["warnings"][0]
    assert not lab.cluster().rules


@pytest.mark.parametrize("comment", ["Zürich \u2013 日本 ✓", "100% of %41", "a:b #c, d=e&f+g;h\tx"])
def test_rule_comments_round_trip(lab, comment):
    settle("ha_rule", lab, **PIN, comment=comment)
    settle("ha_rule", lab, name="pin", strict=True)
    assert lab.get("/cluster/ha/rules/pin")["comment"] == comment
    settle("ha_rule", lab, name="pin", comment="")
    assert "comment" not in lab.get("/cluster/ha/rules/pin")


def test_a_comment_update_carries_type_resources_and_digest(lab):
    settle("ha_rule", lab, **PIN | {"nodes": "pve2:0,pve1:2"})
    settle("ha_rule", lab, name="pin", comment="why")
    sent = lab.writes()[-1]["params"]
    assert set(sent) == {"type", "resources", "nodes", "comment", "digest"}


def test_a_disabled_rule_is_enabled_again(lab):
    settle("ha_rule", lab, **PIN, enabled=False)
    settle("ha_rule", lab, name="pin", enabled=True)
    assert lab.cluster().rules["pin"].enabled


def test_a_negative_node_rule_keeps_the_guest_off_the_node(lab):
    result = settle("ha_rule", lab, **PIN, affinity="negative", strict=True)
    lab.rounds(4)
    (move,) = result["expected_moves"]
    assert lab.cluster().guests["vm:100"].node == move["target"] != "pve1"
    settle("ha_rule", lab, name="pin", affinity="positive")
    assert lab.cluster().rules["pin"].affinity == "positive"


def test_a_rule_changes_type_and_is_removed_by_name_and_type(lab):
    settle("ha_rule", lab, **PIN)
    settle("ha_rule", lab, **APART | {"name": "pin"}, resources=[100, 101])
    assert lab.cluster().rules["pin"].keeps_apart
    settle("ha_rule", lab, name="pin", type="resource-affinity", state="absent")
    assert not lab.cluster().rules


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (PIN | {"nodes": ["pve9"]}, "pve9"),
        (PIN | {"resources": [106]}, "vm:106"),
        (PIN | {"resources": [""]}, "resources"),
        (APART | {"resources": "100-103"}, "3 nodes"),
        (PIN | {"resources": "100-105", "max_moves": 3}, "4 guests"),
    ],
)
def test_bad_rules_are_refused_before_any_write(lab, rule, cause, check):
    assert cause in run_module("ha_rule", lab, fails=True, check=check, **rule)["msg"]
    assert not lab.writes()


def test_a_container_is_restarted_only_when_allowed(lab):
    policy = {"resources": [200], "rules": [PIN | {"resources": [200]}]}
    assert "allow_restarts" in run_module("ha_policy", lab, fails=True, policy=policy)["msg"]
    assert not lab.writes()
    result = settle("ha_policy", lab, policy=policy, allow_restarts="true")
    assert [move["how"] for move in result["expected_moves"]] == ["relocate"]


def test_the_first_keep_apart_rule_waits_for_the_manager(start_lab):
    lab = start_lab(snapshot([vm(100, "pve1"), vm(101, "pve2")]), round_seconds=0.3)
    policy = {"resources": ["all"], "rules": [APART | {"resources": ["all"]}]}
    settle("ha_policy", lab, policy=policy)
    assert {write["status"] for write in lab.writes()} == {200}


@pytest.mark.parametrize("versions", ["8.4.1", "9.0.6", "9.1.4", "9.2.6 9.2.6 9.1.4"])
def test_an_older_cluster_does_what_it_can(start_small, versions):
    nodes = [node(f"pve{n + 1}", version=v) for n, v in enumerate((versions.split() * 3)[:3])]
    lab = start_small(nodes=nodes)
    result = run_module("crs", lab, fails=True, mode="dynamic")
    assert "needs Proxmox VE 9.2" in result["msg"]
    assert f"pve3 runs {versions[-5:]}" in result["msg"]
    assert not lab.writes()
    settle("ha_policy", lab, policy={"crs": {"mode": "static"}, "resources": [106, 200]})
    settle("ha_resource", lab, guests=106, state="absent")
    if versions.startswith("8"):
        assert "9.0" in run_module("ha_rule", lab, fails=True, **PIN)["msg"]
    else:
        settle("ha_rule", lab, **PIN)
        settle("ha_rule", lab, name="pin", nodes=["pve1", "pve2"])
    assert {write["status"] for write in lab.writes()} == {200}


def test_unmigrated_groups_stop_a_rule_before_writing(lab):
    lab.event("legacy-group old pve2 vm:101")
    assert "have not been migrated" in run_module("ha_rule", lab, fails=True, **PIN)["msg"]
    assert not lab.writes()
