"""Writes that fail, get lost, or meet another writer."""

from dataclasses import replace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.config import MARGIN
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write import writer
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.converge import (
    converge,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.write.execute import (
    StoppedError,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.desired import desired_state
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from support.modules import open_session, run_module

ZONES = [
    {"rule": "zone-a", "type": "node-affinity", "resources": "vm:100", "nodes": "pve1"},
    {"rule": "zone-b", "type": "node-affinity", "resources": "vm:101", "nodes": "pve2"},
]
RETYPE = {"name": "zone-a", "type": "resource-affinity", "affinity": "negative"}


@pytest.fixture
def lab(start_small):
    return start_small(rules=[rule | {"comment": "Zürich"} for rule in ZONES])


def apply(lab, policy, meanwhile, **options):
    """`meanwhile` happens once, between our plan and our first write."""
    others = [meanwhile]
    return converge(
        open_session(lab, **options),
        lambda cluster: desired_state(cluster, parse_policy(policy)),
        before_writes=lambda *_states: others and others.pop()(),
    )


@pytest.mark.parametrize("kind", ["595", "596", "drop"])
def test_a_read_is_repeated(lab, kind):
    lab.event(f"fault {kind} method=GET path=/ha/rules times=2")
    assert len(run_module("cluster_info", lab)["snapshot"]["rules"]) == 2


@pytest.mark.parametrize("fault", ["lock-timeout", "595", "596", "drop", "596 after", "drop after"])
def test_a_write_is_repeated_only_after_a_read_shows_that_it_is_needed(lab, fault):
    lab.event(f"fault {fault}")
    result = run_module("ha_resource", lab, guests=106)
    assert [write["name"] for write in result["writes"]] == ["vm:106"]
    calls = [r["method"] for r in lab.requests() if "/ha/resources" in r["path"]]
    repeat = [] if "after" in fault else ["POST"]
    assert calls == ["GET", "POST", "GET", *repeat, "GET"]


def test_retries_end_at_the_deadline_with_the_servers_words(lab):
    lab.event("fault lock-timeout times=always")
    result = run_module("ha_resource", lab, fails=True, guests=106, api_retry_timeout=1)
    assert "got lock request timeout" in result["msg"]
    assert (result["changed"], result["writes"]) == (False, [])


def test_a_server_that_goes_away_leaves_an_exact_report(lab):
    lab.event("when PUT /cluster/ha/resources/vm:101 then api-down")
    result = run_module(
        "ha_resource", lab, fails=True, guests="100-104", max_restart=3, api_retry_timeout=0
    )
    lab.event("api-up")
    assert result["changed"]
    changed = [sid for sid, one in lab.cluster().resources.items() if one.max_restart == 3]
    assert [write["name"] for write in result["writes"]] == changed == ["vm:100", "vm:101"]
    assert [write["name"] for write in result["pending"]] == ["vm:102", "vm:103", "vm:104"]


def test_a_write_without_an_answer_is_reported_as_in_doubt(lab):
    lab.event("fault drop after")
    result = run_module("ha_resource", lab, fails=True, guests=106, api_retry_timeout=0)
    assert result["changed"]
    assert result["failed_write"]["in_doubt"]


def test_a_rule_whose_replacement_is_refused_is_put_back(lab):
    before = lab.cluster().rules
    lab.event("fault refuse write=2")
    result = run_module("ha_rule", lab, fails=True, diff=True, **RETYPE, resources=[100, 102])
    assert lab.cluster().rules == before
    assert [write["action"] for write in result["writes"]] == ["delete", "create"]
    assert "Put back as it was: zone-a" in result["msg"]
    assert result["diff"] == {"before": {}, "after": {}}


def test_a_rule_that_cannot_be_put_back_is_spelled_out(lab):
    lab.event("fault refuse write=2 times=always")
    result = run_module("ha_rule", lab, fails=True, **RETYPE, resources=[100, 102])
    (lost,) = result["not_put_back"]
    assert "NOT restored" in result["msg"]
    assert lost["summary"] in result["msg"]
    lab.event("faults-end")
    run_module("ha_rule", lab, name=lost["name"], **lost["after"])
    assert lab.cluster().rules["zone-a"].comment == "Zürich"


def test_the_whole_explanation_of_a_refusal_is_kept(lab):
    rule = {"name": "mine", "type": "node-affinity", "resources": [102], "nodes": ["pve3"]}
    theirs = ZONES[0] | {"rule": "theirs", "resources": "vm:102"}
    with pytest.raises(StoppedError, match="already used in another node affinity rule"):
        apply(lab, {"rules": [rule]}, lambda: lab.post("/cluster/ha/rules", **theirs))


def add_member(lab, sids):
    lab.put("/cluster/ha/rules/zone-a", type="node-affinity", resources=sids)


ADD = {"rules": [{"name": "zone-a", "resources": [103], "members": "add"}]}


def test_a_member_added_after_our_plan_stays(lab):
    apply(lab, ADD, lambda: add_member(lab, "vm:100,vm:102"))
    assert lab.cluster().rules["zone-a"].resources == {"vm:100", "vm:102", "vm:103"}


def test_a_member_added_after_our_last_read_stays(lab, monkeypatch):
    read_rule, others = writer.config.read_rule, ["vm:100,vm:102"]

    def read_then_lose_the_race(client, name):
        found = read_rule(client, name)
        if others:
            add_member(lab, others.pop())
        return found

    monkeypatch.setattr(writer.config, "read_rule", read_then_lose_the_race)
    run_module("ha_policy", lab, policy=ADD)
    assert [write["status"] for write in lab.writes()] == [200, 500, 200]
    assert lab.cluster().rules["zone-a"].resources == {"vm:100", "vm:102", "vm:103"}


def test_a_resource_that_another_created_first_is_updated_instead(lab):
    policy = {"resources": [{"guests": 106, "max_restart": 3}]}
    apply(lab, policy, lambda: lab.post("/cluster/ha/resources", sid="vm:106", comment="theirs"))
    resource = lab.cluster().resources["vm:106"]
    assert (resource.max_restart, resource.comment) == (3, "theirs")


def test_a_conflict_in_the_middle_of_a_swap_loses_nothing(lab):
    edit = {"type": "node-affinity", "comment": "theirs"}
    for edited in ("zone-a", "zone-b"):
        before = lab.cluster().rules
        policy = {
            "rules": [
                {"name": name, "resources": sorted(before[other].resources)}
                for name, other in (("zone-a", "zone-b"), ("zone-b", "zone-a"))
            ]
        }
        apply(lab, policy, lambda edited=edited: lab.put(f"/cluster/ha/rules/{edited}", **edit))
        after = lab.cluster().rules
        assert after["zone-a"].resources == before["zone-b"].resources
        assert after[edited].comment == "theirs"
        assert all(rule.enabled for rule in after.values())


def test_a_crs_key_set_after_our_plan_stays(lab):
    apply(lab, {"crs": {"margin": 15}}, lambda: lab.put("/cluster/options", crs="ha=static"))
    assert (lab.cluster().crs.mode, lab.cluster().crs.margin) == ("static", 15)


def test_crs_overwritten_just_after_our_write_is_merged_again(lab, monkeypatch):
    write_options, others = writer.config.write_options, ["ha=static"]

    def write_then_lose_the_race(*arguments):
        write_options(*arguments)
        if others:
            lab.put("/cluster/options", crs=others.pop())

    monkeypatch.setattr(writer.config, "write_options", write_then_lose_the_race)
    converge(open_session(lab), lambda c: replace(c, crs=c.crs.updated({MARGIN: 15})))
    assert (lab.cluster().crs.mode, lab.cluster().crs.margin) == ("static", 15)
