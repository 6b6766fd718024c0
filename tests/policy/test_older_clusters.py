"""An older cluster gets what it can do safely, and the run fails, naming what the rest needs."""

import pytest

from support.clusters import enrolled, node, snapshot, vm
from support.modules import run_module

GUESTS = [vm(100 + n, f"pve{n % 3 + 1}") for n in range(6)]
ON = {"mode": "dynamic", "auto_rebalance": True}
APART = {"name": "apart", "affinity": "negative", "resources": [101, 102]}
PREFER = {"name": "prefer", "nodes": ["pve1"], "resources": [103]}
AVOID = {"name": "avoid", "nodes": ["pve3"], "affinity": "negative", "strict": True}


@pytest.fixture
def start_on(start_lab):
    """Only pve3 runs that release. vm:100 is in HA, unless others are named."""

    def start(version, guests=GUESTS, **keys):
        nodes = [node("pve1"), node("pve2"), node("pve3", version=version)]
        return start_lab(snapshot(guests, nodes, **{"resources": enrolled(GUESTS[:1]), **keys}))

    return start


def names(writes):
    return {write["name"] for write in writes}


@pytest.mark.parametrize("module", ["ha_policy", "policy_apply"])
@pytest.mark.parametrize(
    ("version", "needed", "written"),
    [
        ("8.4.1", "9.0", {"vm:103", "vm:105"}),
        ("9.1.4", "9.2", {"vm:101", "vm:102", "vm:103", "vm:105", "apart", "prefer"}),
    ],
)
def test_the_rest_follows_after_the_upgrade(start_on, module, version, needed, written):
    lab = start_on(version)
    resources = [{"guests": "101-105"}, {"guests": 104, "auto_rebalance": False}]
    policy = {"crs": "dynamic", "resources": resources, "rules": [APART, PREFER]}
    everything = {"crs", "apart", "prefer", *(f"vm:{vmid}" for vmid in range(101, 106))}

    planned = run_module(module, lab, check=True, fails=True, policy=policy)
    assert not lab.writes()
    result = run_module(module, lab, fails=True, policy=policy)
    assert f"needs Proxmox VE {needed} on every node, but pve3 runs {version}" in result["msg"]
    assert result["changed"]
    assert names(planned["writes"]) == names(result["writes"]) == written
    assert names(result["pending"]) == everything - written
    assert [write["status"] for write in lab.writes()] == [200] * len(written)
    assert not run_module(module, lab, fails=True, policy=policy)["changed"]

    lab.event("version pve3 9.2.6")
    assert names(run_module(module, lab, policy=policy)["writes"]) == everything - written


def test_no_rule_goes_and_no_balancer_starts_for_a_rule_that_cannot_come(start_on):
    old = {"rule": "old", "type": "node-affinity", "resources": "vm:100", "nodes": "pve1"}
    lab = start_on("9.2.3", rules=[old])
    rules = [{**AVOID, "resources": [100, 101]}, PREFER]
    policy = {"crs": ON, "resources": ["100,101,103"], "rules": rules}
    result = run_module("ha_policy", lab, fails=True, policy=policy, prune=True)
    assert "Negative node affinity (avoid) needs Proxmox VE 9.2.6" in result["msg"]
    assert names(result["pending"]) == {"crs", "old", "avoid", "vm:101"}
    after = lab.cluster()
    assert (set(after.rules), set(after.resources)) == ({"old", "prefer"}, {"vm:100", "vm:103"})
    assert not after.crs.balancing


def test_a_rule_waits_for_a_member_that_cannot_be_enrolled_as_asked(start_on):
    lab = start_on("9.1.4")
    resources = [{"guests": 101, "auto_rebalance": False}, 102]
    result = run_module(
        "ha_policy", lab, fails=True, policy={"resources": resources, "rules": APART}
    )
    assert names(result["pending"]) == {"vm:101", "vm:102", "apart"}
    assert not lab.writes()


def test_switching_off_is_never_held_back(start_on):
    lab = start_on("9.1.4", crs={"ha": "static", "ha-auto-rebalance": "1"})
    run_module("crs", lab, fails=True, auto_rebalance=False, threshold=20)
    assert lab.cluster().crs.stored == {"ha": "static", "ha-auto-rebalance": "0"}


def test_apply_enrols_no_guest_that_it_cannot_confine(start_on):
    gpu = vm(110, "pve2", config={"hostpci0": "0000:01:00.0"})
    lab = start_on("8.4.1", [*GUESTS, gpu])
    result = run_module("policy_apply", lab, fails=True, policy={"resources": [101, 110]})
    assert result["confining_rules"] == []
    assert set(lab.cluster().resources) == {"vm:100", "vm:101"}


def test_unmigrated_groups_hold_back_rules_and_their_guests(start_on):
    lab = start_on("9.2.6")
    lab.event("legacy-group old pve1 vm:100")
    policy = {"crs": "static", "resources": ["101-103"], "rules": [APART]}
    result = run_module("ha_policy", lab, fails=True, policy=policy)
    assert "have not been migrated" in result["msg"]
    assert names(result["writes"]) == {"crs", "vm:103"}


def test_a_release_that_cannot_be_read_is_warned_of(start_on):
    lab = start_on("9.1.4")
    lab.event("node-down pve3")
    (warning,) = run_module("crs", lab, mode="dynamic")["warnings"]
    assert "the release of pve3 could not be read" in warning


def test_the_words_of_ha_groups(start_on):
    lab = start_on("9.2.6")
    refused = run_module("ha_resource", lab, fails=True, guests=100, group="prod")
    assert "Rules replaced HA groups in Proxmox VE 9" in refused["msg"]
    run_module("ha_resource", lab, guests=100, nofailback=1)
    run_module("ha_rule", lab, name="on", resources=100, nodes="pve1", restricted=1, disable="yes")
    after = lab.cluster()
    assert after.resources["vm:100"].failback is False
    assert (after.rules["on"].strict, after.rules["on"].enabled) == (True, False)
