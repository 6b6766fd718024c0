"""Load, history and the balancer in the lab."""

import re

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.simulation import Simulation
from support.clusters import GIB, enrolled, snapshot, vm
from support.direct_lab import DirectLab
from support.recordings import cases

MIDNIGHT = 1_800_057_600
HOUR = 3600
PICK = re.compile(r"auto rebalance - \w+ (\S+) to (\S+) ")
BALANCING = {"ha": "dynamic", "ha-auto-rebalance": 1}


def settled_cases():
    usable = [case for case in cases("scheduler/settle") if not case.get("tie")]
    return [case for case in usable if case["expect"]["reason"] not in ("oscillates", "blocked")]


def test_the_balancer_makes_the_recorded_moves():
    for case in settled_cases():
        expected = [(move["sid"], move["target"]) for move in case["expect"]["migrations"]]
        lab = Simulation(case["cluster"])
        lab.run_rounds((lab.world.crs.hold_duration + 3) * (len(expected) + 2))
        picks = [PICK.search(line.text) for line in lab.world.records.journal]
        assert [pick.groups() for pick in picks if pick] == expected, case["id"]


@pytest.mark.parametrize(
    ("ask", "event"), [("lose", "node-down"), ("maintenance", "maintenance-on")]
)
def test_ha_places_guests_as_recorded(ask, event):
    asked = [case for case in cases("scheduler/failover") if ask in case["ask"]]
    for case in (case for case in asked if not case.get("tie")):
        lab = Simulation(case["cluster"])
        for node in case["ask"][ask]:
            lab.events.happen(f"{event} {node}")
        lab.run_rounds(40)
        services = lab.stack.status.services.values()
        placed = {one.sid: None if one.state == "recovery" else one.node for one in services}
        assert placed == case["expect"]["placement"], case["id"]


def test_a_nightly_peak_wakes_the_balancer_and_shows_in_the_history(start_lab):
    guests = [vm(vmid, "pve1", maxcpu=8, cpu=0.01, mem=GIB // 8) for vmid in (100, 101)]
    cycle = {"guests": ["all"], "cycle": "nightly", "peak": 1, "at": 2, "hours": 1}
    keys = {"resources": enrolled(guests), "crs": BALANCING, "lab": {"load": [cycle]}}
    lab = start_lab(snapshot(guests, time=MIDNIGHT, **keys))
    lab.rounds(4 * 360)
    period = {"since": "2027-01-16 02:00", "until": "2027-01-16 02:01"}
    lines = lab.get("/nodes/pve1/syslog", service="pve-ha-crm", **period)
    assert re.fullmatch(
        r"Jan 16 02:00:21 pve1 pve-ha-crm\[\d+\]: auto rebalance - migrate vm:100 to pve2"
        r" \(expected change for imbalance from \d\d\.\d% to \d\d\.\d%\)",
        lines[0]["t"],
    )
    week = {row["time"]: row["cpu"] for row in lab.get("/nodes/pve1/rrddata", timeframe="week")}
    assert week[MIDNIGHT - 21 * HOUR] == pytest.approx(16.2 / 16)
    assert week[MIDNIGHT + 3 * HOUR] == pytest.approx(8.2 / 16)
    assert week[MIDNIGHT + 4 * HOUR] == pytest.approx(0.28 / 16)


def test_noise_and_spikes_follow_their_seed_and_are_averaged_in_the_week():
    def cpu(timeframe, seed):
        rough = {"cycle": "steady", "noise": 0.5, "spikes": 12, "spike_minutes": 3, "seed": seed}
        lab = DirectLab(snapshot([vm(100, "pve1", cpu=0.2)], time=MIDNIGHT, lab={"load": [rough]}))
        return [row["cpu"] for row in lab.get("/nodes/pve1/qemu/100/rrddata", timeframe=timeframe)]

    day = cpu("day", 1)
    assert day == cpu("day", 1) != cpu("day", 2)
    calm = [share for share in day if share < 1]
    assert 0.1 <= min(calm) < 0.11
    assert 0.29 < max(calm) <= 0.3
    assert 3 * 6 <= len(day) - len(calm) <= 3 * 20
    assert cpu("week", 1)[-1] == pytest.approx(sum(day[-30:]) / 30, abs=1e-4)


def test_a_migration_takes_its_time_and_shows_as_traffic(start_lab):
    guests = [vm(100, "pve1", cpu=0)]
    slow = {"migration_mib_per_second": 20.48}
    lab = start_lab(snapshot(guests, resources=enrolled(guests), lab=slow, time=MIDNIGHT))
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve2")
    lab.rounds(10)
    assert lab.get("/nodes/pve1/tasks", source="active")[0]["status"] == "RUNNING"
    lab.rounds(8)
    [task] = lab.get("/nodes/pve1/tasks")
    assert 100 <= task["endtime"] - task["starttime"] < 110
    rows = lab.get("/nodes/pve2/rrddata", timeframe="hour")
    assert sum(60 * (row["netin"] - rows[0]["netin"]) for row in rows) == pytest.approx(2 * GIB)


def test_the_snapshots_own_history_is_served_and_can_be_repeated(start_lab):
    series = {"start": MIDNIGHT - 120, "step": 60, "columns": {"cpu": "0.1,,0.7"}}
    guests = [vm(100, "pve1", history={"day": series})]
    lab = start_lab(snapshot(guests, time=MIDNIGHT, lab={"load": [{"cycle": "recorded"}]}))
    rows = lab.get("/nodes/pve1/qemu/100/rrddata", timeframe="day")
    assert [row.get("cpu") for row in rows[-4:]] == [None, 0.1, None, 0.7]
    lab.rounds(6)
    assert lab.cluster().guests["vm:100"].cpu == 0.1


def test_a_time_jump_leaves_a_live_manager_and_a_drifted_load(start_lab):
    guests = [vm(100, "pve1", cpu=0.2)]
    cycle = {"cycle": "drifting", "peak": 0.6, "days": 2}
    keys = {"resources": enrolled(guests), "lab": {"load": [cycle]}}
    lab = start_lab(snapshot(guests, time=MIDNIGHT, **keys))
    lab.event(f"time-jump {24 * HOUR}")
    cluster = lab.cluster()
    assert cluster.time == MIDNIGHT + 24 * HOUR
    assert cluster.time - cluster.manager.timestamp < 10
    assert cluster.guests["vm:100"].cpu == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"load": [{"peak": 80}]}, r"lab.load\[0\].peak: 80 is not a number from 0 to 1"),
        ({"load": [{"guests": ["tag:none"]}]}, "selects no guest"),
        ({"load": "daily"}, "must be a list"),
        ({"events": ["node-down pve9"]}, "lab.events"),
        ("fast", "must be a mapping"),
    ],
)
def test_mistaken_settings_are_named(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        Simulation(snapshot([vm(100, "pve1")], lab=settings))
