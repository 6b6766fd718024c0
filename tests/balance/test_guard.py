"""The balancer_guard module against the lab."""

import json

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    Notes,
    Pause,
    Pins,
    Stop,
    write_notes,
)
from support.clusters import enrolled, snapshot, vm
from support.modules import run_module

MONDAY_1755 = 1772474100
OFFICE = {"quiet_hours": ["Mon-Fri 08:00-18:00"]}


def balanced_by_proxmox(count, **crs):
    guests = [vm(100 + index, "pve1") for index in range(count)]
    crs = {"ha": "dynamic", "ha-auto-rebalance": 1, **crs}
    return snapshot(guests, crs=crs, resources=enrolled(guests), time=MONDAY_1755, timezone="UTC")


@pytest.fixture
def guard(tmp_path):
    def run(lab, **params):
        return run_module("balancer_guard", lab, output_dir=tmp_path, cluster_label="lab", **params)

    return run


def pinned(lab):
    return [sid for sid, resource in lab.cluster().resources.items() if resource.pinned]


def test_the_balancer_is_paused_inside_quiet_hours_and_restored_after(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3, **{"ha-auto-rebalance-margin": 5}))
    crs = lab.cluster().crs
    assert guard(lab, policy=OFFICE, check=True)["changed"]
    assert lab.writes() == []
    result = guard(lab, policy=OFFICE)
    assert (result["changed"], result["quiet"], result["alarms"]) == (True, True, [])
    assert lab.cluster().notes.get(Pause).owner == "guard"
    lab.rounds(20)
    assert {guest.node for guest in lab.cluster().guests.values()} == {"pve1"}
    assert not guard(lab, policy=OFFICE)["changed"]

    lab.event("time-jump 300")
    assert guard(lab, policy=OFFICE)["changed"]
    assert (lab.cluster().crs, lab.cluster().notes) == (crs, Notes())
    assert not guard(lab, policy=OFFICE)["changed"]


def test_a_balancer_that_was_off_stays_off(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3, **{"ha-auto-rebalance": 0}))
    guard(lab, policy=OFFICE)
    lab.event("time-jump 300")
    guard(lab, policy=OFFICE)
    assert lab.writes() == []


@pytest.mark.parametrize(
    "notes", [Notes().put(Pause("guard")).put(Stop(1)), Notes().put(Pause("upgrade", "elsewhere"))]
)
def test_an_emergency_stop_or_anothers_pause_keeps_it_off(start_lab, guard, notes):
    lab = start_lab(balanced_by_proxmox(3, **{"ha-auto-rebalance": 0}))
    lab.put("/cluster/options", description=write_notes("", notes))
    guard(lab)
    assert not lab.cluster().crs.auto_rebalance


def test_sound_moves_raise_no_alarm(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3))
    lab.rounds(30)
    result = guard(lab, policy={"probes": [{"guests": ["all"], "url": lab.probe_url}]})
    assert (result["indicators"]["balancer_moves"], result["indicators"]["probes_run"]) == (2, 3)
    assert (result["alarms"], result["changed"]) == ([], False)


def test_a_guest_that_bounces_is_pinned_for_good(start_lab, guard, tmp_path):
    lab = start_lab(balanced_by_proxmox(3))
    lab.rounds(30)
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve1")
    lab.rounds(20)
    assert "bounced back" in guard(lab)["alarms"][0]
    assert (pinned(lab), lab.cluster().notes.get(Pins).lasting) == (["vm:100"], "100")
    assert (
        "Pinned vm:100"
        in json.loads((tmp_path / "lab/report.json").read_text())["guard"]["summary"]
    )
    assert guard(lab)["alarms"] == []


def test_a_guest_that_keeps_failing_to_migrate_is_pinned(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3))
    lab.event("migrate-fails 100")
    lab.rounds(6)
    result = guard(lab)
    assert (result["indicators"]["failed"], result["pinned"]) == (1, [])
    lab.rounds(10)
    assert "failed to migrate" in guard(lab)["alarms"][0]
    assert pinned(lab) == ["vm:100"]


def test_failures_that_a_backup_causes_earn_no_pin(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3))
    lab.event("backup-starts 100")
    lab.rounds(20)
    result = guard(lab)
    assert result["indicators"]["failed"] > 1
    assert result["pinned"] == []


def test_a_failed_probe_is_an_alarm_and_pins_only_a_guest_that_was_moved(start_lab, guard):
    lab = start_lab(balanced_by_proxmox(3))
    lab.rounds(30)
    lab.event("guest-unhealthy all")
    result = guard(lab, policy={"probes": [{"guests": ["all"], "url": lab.probe_url}]})
    assert sum("fails its probe at" in alarm for alarm in result["alarms"]) == 3
    assert pinned(lab) == [sid for sid, g in lab.cluster().guests.items() if g.node != "pve1"]
