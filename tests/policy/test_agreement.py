"""The playbooks agree: what one says or writes, the others accept."""

import json
import random

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.export import export_policy
from support.audited import BALANCING, apart, cluster, container, guest, only, rule, together, trio
from support.direct_lab import DirectLab
from support.modules import run_module
from support.policies import planned, refusal, wanted, with_remedies

NODES = ("pve1", "pve2", "pve3", "pve4")
PCI = {"hostpci0": "0000:01:00.0"}
APART = {"name": "apart", "affinity": "negative", "resources": [100, 101]}


@pytest.fixture
def apply(tmp_path):
    def run(lab, policy, **params):
        return run_module("policy_apply", lab, policy=policy, output_dir=tmp_path, **params)

    return run


def test_a_declared_rule_that_is_disabled_is_drift_until_the_policy_decides(apply):
    data = cluster(rules=[apart("apart", 100, 101, disable=1), apart("old", 101, 102, disable=1)])
    with DirectLab(data) as lab:
        result = apply(lab, {"rules": [APART]}, fail_on_drift=True, fails=True)
        (drift,) = result["drift"]
        assert "Rule apart is disabled" in drift
        assert run_module("ha_policy", lab, policy={"rules": [APART]})["warnings"] == [drift]
        assert apply(lab, {"rules": [{**APART, "enabled": False}]})["drift"] == []
        assert lab.writes() == []
        assert apply(lab, {"rules": [{**APART, "enabled": True}]})["drift"] == []
        assert [name for name, one in lab.cluster().rules.items() if one.enabled] == ["apart"]
    assert audit(data)["ready"]
    assert not audit(data, {"rules": [APART]})["ready"]


@pytest.mark.parametrize(("vmid", "told"), [(100, True), (101, False)])
def test_started_on_a_resource_in_error_says_so(apply, vmid, told):
    with DirectLab(cluster()) as lab:
        lab.event("start-fails 100", "guest-stopped 100")
        lab.rounds(5)
        lab.put("/cluster/ha/resources/vm:100", state="started")
        lab.rounds(30)
        assert lab.cluster().services["vm:100"].state == "error"
        warned = run_module("ha_resource", lab, guests=vmid, ha_state="started")["warnings"]
        drift = apply(lab, {"resources": [{"guests": vmid, "ha_state": "started"}]})["drift"]
    assert warned == drift
    assert ["error. Set `ha_state: disabled`" in line for line in drift] == [True] * told


def test_the_audit_counts_the_rule_that_apply_adds_and_no_other(apply):
    data = cluster([*trio(), guest(103, "pve1", PCI)], resources=[])
    policy = {"resources": [{"guests": "all"}]}
    loose = {**policy, "rules": [{"name": "near", "resources": 103, "nodes": "pve1"}]}
    assert only(data, "guest-immobile", loose)["severity"] == "blocker"
    foreseen = audit(data, policy)
    assert only(data, "guest-immobile", policy)["severity"] == "info"
    with DirectLab(data) as lab:
        assert "rule near would let HA" in apply(lab, loose, fails=True)["msg"]
        assert apply(lab, policy)["confining_rules"] == ["evenkeel-only-pve1"]
    assert [one["name"] for one in foreseen["confining_rules"]] == ["evenkeel-only-pve1"]
    # Apply confines only those that it enrols.
    enrolled = cluster([*trio(), guest(103, "pve1", PCI)])
    assert only(enrolled, "guest-immobile", policy)["severity"] == "blocker"


def test_an_export_does_not_hand_containers_to_the_balancer(apply):
    guests = [*trio(), container(200, "pve1")]
    policy = export_policy(parse_snapshot(cluster(guests)))
    with DirectLab(cluster(guests)) as lab:
        assert not apply(lab, policy)["changed"]
        result = apply(lab, policy | {"crs": {"auto_rebalance": True}}, balancer_on=True)
    assert list(result["pinned"]) == ["ct:200"]
    restored = wanted(parse_snapshot(cluster(guests, resources=[])), policy).resources
    assert [sid for sid, resource in restored.items() if resource.pinned] == ["ct:200"]


def test_a_later_entry_may_amend_a_rule_and_not_define_it_anew():
    have = parse_snapshot(cluster())
    more = {"name": "apart", "members": "add", "resources": 102}
    rules = wanted(have, {"rules": [APART, more, {"name": "apart", "enabled": False}]}).rules
    assert (len(rules["apart"].resources), rules["apart"].enabled) == (3, False)
    assert "given twice" in refusal(have, {"rules": [APART, {**APART, "resources": [101, 102]}]})


def on_storage(nodes):
    return {"storage": f"on-{len(nodes)}", "type": "nfs", "nodes": ",".join(nodes)}


def awkward(guests, rules, **keys):
    storage = [*cluster()["storage"], on_storage(NODES[:2]), on_storage(NODES[:3])]
    return cluster(guests, NODES, storage=storage, rules=rules, **keys)


@pytest.mark.parametrize(
    ("nodes", "others", "kept"),
    [
        ("pve1:5,pve2:3,pve3:3,pve4:9", [], {"pve1": 5, "pve2": 3, "pve3": 3}),
        ("pve1", [], {"pve1": 1, "pve2": 0, "pve3": 0}),
        ("pve1", [apart("apart", 101, 103)], {"pve1": 0, "pve2": 0, "pve3": 0}),
    ],
)
def test_a_confining_remedy_keeps_the_priorities_that_proxmox_takes(nodes, others, kept):
    bound = guest(103, "pve1", {"scsi1": "on-3:vm-103-disk-1,size=8G"})
    data = awkward([*trio(), bound], [rule("near", [100, 103], nodes=nodes), *others])
    have = parse_snapshot(data)
    policy = with_remedies(export_policy(have), audit(data)["findings"])
    rules = wanted(have, policy).rules
    assert (rules["near"].resources, rules["near"].nodes) == ({"vm:100"}, have.rules["near"].nodes)
    assert (rules["confine-vm-103"].nodes, rules["confine-vm-103"].strict) == (kept, True)


def random_cluster(chance):
    needs = [{}, {}, PCI, {"scsi1": "local:vm-1-disk-1,size=8G"}]
    needs += [{"scsi1": f"on-{n}:vm-1-disk-1,size=8G"} for n in (2, 3)]
    guests = [
        guest(100 + n, chance.choice(NODES[:2]), config, name=f"{'abcd'[n // 2]}-{n % 2}")
        for n in range(8)
        for config in [chance.choice(needs) | chance.choice(needs)]
    ]
    free = chance.sample(range(100, 108), 8)
    rules = [
        rule("near", free[:3], nodes=chance.choice(["pve1:2,pve2:1", "pve2", "pve3,pve1"])),
        rule("far", free[2:5], nodes="pve4", disable=1),
        apart("apart", *chance.sample(free[2:], 2), disable=chance.randrange(2)),
        together("pair", *free[6:]),
    ]
    crs = BALANCING | {"ha-auto-rebalance-threshold": chance.choice([0.3, 30])}
    return awkward([*guests, container(200, "pve3")], chance.sample(rules, 3), crs=crs)


@pytest.mark.parametrize("seed", range(40))
def test_remedies_can_be_appended_to_an_export_one_by_one_or_all_together(seed):
    data = random_cluster(random.Random(seed))
    have = parse_snapshot(data)
    exported = export_policy(have)
    findings = [one for one in audit(data, exported)["findings"] if one["cure"]]
    assert findings
    for chosen in [*([one] for one in findings), findings]:
        policy = with_remedies(exported, chosen)
        assert planned(wanted(have, policy), policy) == []
    left = {
        (one["id"], subject)
        for one in audit(data, policy)["findings"]
        if one["severity"] == "blocker" and one["cure"]
        for subject in one["subjects"]
    }
    assert left == set(), json.dumps(policy)
    assert all(yaml.safe_load(one["policy_lines"]) == one["cure"] for one in findings)
