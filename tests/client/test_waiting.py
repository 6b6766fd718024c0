"""ha_wait and ha_stack. Here each pause of a wait is one round of the lab."""

import time
from types import SimpleNamespace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import waiting
from support.modules import run_module

DISARM = {"state": "disarmed", "resource_mode": "freeze"}


@pytest.fixture
def lab(start_small, monkeypatch):
    lab, clock = start_small(), SimpleNamespace(now=time.monotonic())

    def sleep(_seconds):
        lab.rounds(1)
        clock.now += 10

    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    return lab


def pin(lab, node):
    lab.post("/cluster/ha/rules", rule="pin", type="node-affinity", resources="vm:100", nodes=node)


def test_settling_includes_moves_that_have_not_begun(lab):
    pin(lab, "pve3")
    result = run_module("ha_wait", lab)
    assert result["placement"]["vm:100"] == lab.cluster().guests["vm:100"].node == "pve3"
    assert not result["changed"]
    assert result["progress"][0].startswith("Waiting for HA to settle (10 s): vm:100 (app-0)")


def test_settling_includes_a_queued_command(lab):
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve2")
    assert run_module("ha_wait", lab)["placement"]["vm:100"] == "pve2"


def test_settling_includes_recovery_from_a_lost_node(lab):
    lab.event("node-down pve2")
    assert "pve2" not in run_module("ha_wait", lab)["placement"].values()


def test_a_wait_outlasts_an_outage(lab):
    pin(lab, "pve3")
    lab.event("api-down")
    lab.event("after 3 api-up")
    result = run_module("ha_wait", lab)
    assert "Cannot reach the Proxmox API" in result["progress"][0]
    assert result["placement"]["vm:100"] == "pve3"


@pytest.mark.parametrize(
    ("event", "state"),
    [
        ("migrate-hangs 100", "vm:100 (app-0) is moving from pve1 to pve3"),
        ("migrate-fails 100", "vm:100 (app-0)"),
        ("manager-stops", "the HA manager is not running"),
    ],
)
def test_a_timeout_names_the_last_state(lab, event, state):
    lab.event(event)
    pin(lab, "pve3")
    assert state in run_module("ha_wait", lab, fails=True, timeout="120")["last_state"]


def test_a_resource_in_error_is_reported(lab):
    lab.event("start-fails 107")
    lab.post("/cluster/ha/resources", sid="vm:107", state="started")
    assert run_module("ha_wait", lab)["in_error"] == ["vm:107"]


def test_a_cluster_without_ha_has_settled(start_small):
    assert run_module("ha_wait", start_small(resources=[]))["placement"] == {}


def test_a_node_is_not_empty_while_a_guest_outside_ha_runs_there(lab):
    idle = run_module("ha_wait", lab, check=True, drained="pve1")
    assert idle["last_state"] == "pve1 is not in maintenance"
    lab.event("maintenance-on pve1")
    result = run_module("ha_wait", lab, drained="PVE1.example.com", ha_only=True)
    assert "pve1" not in result["placement"].values()
    result = run_module("ha_wait", lab, fails=True, drained="pve1", timeout=30)
    assert result["last_state"] == "vm:106 (guest106) runs there outside HA, which never moves it"
    lab.event("guest-stopped 106")
    run_module("ha_wait", lab, drained="pve1")
    assert "no node 'pve9'" in run_module("ha_wait", lab, fails=True, drained="pve9")["msg"]


@pytest.mark.parametrize("mode", ["freeze", "ignore"])
def test_disarm_and_arm(lab, mode):
    for made, wanted in enumerate(({**DISARM, "resource_mode": mode}, {"state": "armed"})):
        foretold = run_module("ha_stack", lab, check=True, diff=True, **wanted)
        assert foretold["changed"]
        assert foretold["diff"]["after"]["state"] == wanted["state"]
        assert len(lab.writes()) == made
        assert run_module("ha_stack", lab, **wanted)["changed"]
        assert lab.cluster().manager.armed_state == wanted["state"]
        assert not run_module("ha_stack", lab, **wanted)["changed"]
        assert len(lab.writes()) == made + 1
    assert {service.state for service in lab.cluster().manager.services.values()} == {"started"}


def test_disarming_needs_a_mode_and_the_same_one(lab):
    result = run_module("ha_stack", lab, fails=True, state="disarmed", resource_mode="")
    assert "resource_mode" in result["msg"]
    run_module("ha_stack", lab, **DISARM)
    result = run_module("ha_stack", lab, fails=True, state="disarmed", resource_mode="ignore")
    assert "already disarmed with resource_mode freeze" in result["msg"]
    assert len(lab.writes()) == 1


def test_a_disarm_that_hangs_says_that_it_stands(lab):
    lab.event("disarm-hangs")
    result = run_module("ha_stack", lab, fails=True, timeout=50, **DISARM)
    assert result["changed"]
    assert "The request stays queued" in result["msg"]


def test_a_disarm_whose_answer_is_lost_is_sent_again(lab):
    lab.event("fault drop")
    run_module("ha_stack", lab, **DISARM)
    assert lab.cluster().manager.armed_state == "disarmed"


def test_arming_warns_of_guests_frozen_on_a_dead_node(lab):
    run_module("ha_stack", lab, **DISARM)
    lab.event("node-down pve3")
    (warning,) = run_module("ha_stack", lab, state="armed")["warnings"]
    assert "vm:102 and vm:105" in warning


def test_an_older_cluster_cannot_disarm(start_small):
    lab = start_small(lab={"version": "9.0.6"})
    assert "9.2" in run_module("ha_stack", lab, fails=True, check=True, **DISARM)["msg"]
