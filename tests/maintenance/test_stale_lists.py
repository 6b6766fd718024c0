"""Maintenance on a cluster whose lists lag, hide guests, or still tell of the dead."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    DrainPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.safeguards import (
    readiness,
    settling,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._api import state as state_api
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import FailoverSettings
from support.clusters import GIB, ct, node, snapshot, stopped, vm
from support.direct_lab import DirectLab
from support.lab import AUDITOR
from support.maintenance import Failed, assert_nothing_is_left, placement, small_cluster
from support.modules import run_module

OUTSIDER = vm(200, "pve2")
PRIVILEGES = [*AUDITOR, "Sys.Modify", "Sys.Console", "Sys.PowerMgmt"]


def tasks_of(lab, vmid):
    return [task["type"] for task in lab.tasks() if task["id"] == str(vmid)]


def test_a_drain_shuts_down_no_guest_that_its_first_plan_did_not_name(stepped_lab, new_run):
    lab = stepped_lab(outside_ha=[OUTSIDER, stopped(vm(201, "pve3"))], stride=3)
    run = new_run(lab)
    run.at["work"] = ["guest-started 201"]
    with pytest.raises(Failed, match=r"(?s)its plan did not name.*vm:201"):
        run.roll(["pve2", "pve3"], remaining_guests="shutdown")
    assert tasks_of(lab, 200) == ["qmshutdown", "qmstart"]
    assert tasks_of(lab, 201) == ["qmstart"]
    assert_nothing_is_left(lab)


@pytest.mark.parametrize("managed", [True, False])
def test_a_drain_restarts_no_container_that_its_first_plan_did_not_name(
    stepped_lab, new_run, managed
):
    guests = [ct(200, "pve2"), stopped(ct(201, "pve3"))]
    lab = stepped_lab(*guests, stride=3) if managed else stepped_lab(outside_ha=guests, stride=3)
    run = new_run(lab)
    run.at["work"] = ["guest-started 201"]
    with pytest.raises(Failed, match=r"(?s)its plan did not name.*ct:201 .*would restart"):
        run.roll(["pve2", "pve3"], remaining_guests="migrate")
    assert tasks_of(lab, 200).count("vzmigrate") == 2
    assert tasks_of(lab, 201) == ["vzstart"]
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(("reboot", "named"), [("always", ["vm:200"]), ("never", [])])
def test_the_plan_names_a_stopped_guest_that_a_reboot_starts(stepped_lab, new_run, reboot, named):
    idle = [stopped(vm(200 + n, "pve2", config={"onboot": int(n != 1)})) for n in range(3)]
    lab = stepped_lab(idle[2], outside_ha=idle[:2], stride=3)
    run = new_run(lab)
    run.roll(["pve2"], reboot=reboot)
    assert list(run.plan["drains"][0]["starts"]) == named
    assert ("starts it (onboot)" in "".join(run.plan["progress"])) == bool(named)
    assert [sid for sid in ("vm:200", "vm:201", "vm:202") if tasks_of(lab, sid[3:])] == named


def test_no_reboot_starts_a_guest_that_somebody_stopped_since_the_plan(stepped_lab, new_run):
    guests = [vm(200 + n, f"pve{n + 2}", config={"onboot": 1}) for n in range(2)]
    lab = stepped_lab(outside_ha=guests, stride=3)
    run = new_run(lab)
    run.at["work"] = ["guest-stopped 201"]
    with pytest.raises(Failed, match=r"(?s)its plan did not name.*vm:201 .*onboot"):
        run.roll(["pve2", "pve3"], remaining_guests="shutdown", reboot="always")
    assert [placement(lab)[sid][1] for sid in ("vm:200", "vm:201")] == ["running", "stopped"]
    assert_nothing_is_left(lab)


@pytest.mark.parametrize("state", ["paused", "io-error"])
def test_a_vm_that_cannot_shut_down_stops_the_run_before_any_other_is(stepped_lab, new_run, state):
    lab = stepped_lab(outside_ha=[OUTSIDER, vm(201, "pve2")], stride=3)
    lab.event(f"guest-paused 201 {state}")
    with pytest.raises(Failed, match=f"vm:201 .* it is {state}, so it cannot shut down"):
        new_run(lab).roll(["pve2"], remaining_guests="shutdown")
    assert lab.writes() == []


def test_a_vm_that_has_just_started_needs_the_room_that_it_takes(stepped_lab, new_run):
    large = vm(200, "pve2", maxmem=62 * GIB, mem=GIB, memhost=61 * GIB)
    lab = stepped_lab(outside_ha=[large], stride=3)
    lab.event("guest-stopped 200")
    lab.rounds(2)
    lab.event("guest-started 200")
    with pytest.raises(Failed, match=r"vm:200 .* short of memory"):
        new_run(lab).roll(["pve2"], check=True, remaining_guests="migrate")


def test_the_first_plan_names_a_guest_that_the_list_still_calls_stopped(stepped_lab, new_run):
    lab = stepped_lab(outside_ha=[stopped(OUTSIDER)], stride=3)
    lab.event("stats-stop pve2", "guest-started 200")
    run = new_run(lab)
    run.roll(["pve2"], check=True, remaining_guests="shutdown")
    assert [one["sid"] for one in run.plan["drains"][0]["holdouts"]] == ["vm:200"]


@pytest.mark.parametrize(
    "event", ["guest-stopped 201", "when qemu/200/status/shutdown then guest-stopped 201"]
)
def test_a_guest_that_somebody_stopped_is_not_started_afterwards(stepped_lab, new_run, event):
    lab = stepped_lab(outside_ha=[OUTSIDER, vm(201, "pve2")], stride=3)
    run = new_run(lab)
    run.at["prepare"] = [event]
    run.roll(["pve2"], remaining_guests="shutdown")
    assert [placement(lab)[sid][1] for sid in ("vm:200", "vm:201")] == ["running", "stopped"]


def test_a_drain_waits_for_a_container_that_a_backup_will_start_again(stepped_lab, new_run):
    lab = stepped_lab(outside_ha=[stopped(ct(200, "pve2", lock="backup"))], stride=10)
    with pytest.raises(Failed, match=r"ct:200 .* is locked \(backup\)"):
        new_run(lab).roll(["pve2"], reboot="always")
    assert lab.reboots() == []


@pytest.mark.parametrize(
    ("hidden", "phase", "refused"),
    [(200, "prepare", True), (200, "work", True), (101, "", False), (102, "", False)],
)
def test_no_reboot_stops_a_guest_that_the_login_cannot_see(
    stepped_lab, new_run, hidden, phase, refused
):
    lab = stepped_lab(stride=3)
    run = new_run(lab, **lab.token([*PRIVILEGES, f"NoAccess@/vms/{hidden}"]))
    run.at[phase] = ["guest-created 200 pve2"]
    if refused:
        with pytest.raises(Failed) as failure:
            run.roll(["pve2"], reboot="always")
        told = f"{failure.value} {failure.value.__context__}"
        assert "pve2 holds vm:200, which this API login cannot see" in told
    else:
        run.roll(["pve2"], reboot="always")
    assert [row["running"] for row in lab.reboots()] == ([] if refused else [[]])


@pytest.mark.parametrize("heals", [True, False])
def test_the_probes_pass_before_the_next_node_is_taken(stepped_lab, new_run, heals):
    lab = stepped_lab(stride=3)
    run = new_run(lab)
    run.at["return"] = ["guest-unhealthy 101 pve2", *["after 24 guest-healthy 101"] * heals]
    policy = {"probes": [{"guests": "all", "url": lab.probe_url}]}
    if heals:
        run.roll(["pve2", "pve3"], policy=policy)
    else:
        with pytest.raises(Failed, match=r"before pve3 is taken.*vm:101 .* fails its probe"):
            run.roll(["pve2", "pve3"], policy=policy)
    assert any("fails its probe" in line for line in run.said)
    assert bool(tasks_of(lab, 102)) == heals


@pytest.mark.parametrize(("storage", "waits"), [("shared", True), ("local", False)])
def test_guests_return_only_once_their_storage_is_active_again(
    stepped_lab, new_run, storage, waits
):
    lab = stepped_lab(stride=3)
    run = new_run(lab)
    run.at["verify"] = [f"storage-fails pve2 {storage}", f"after 18 storage-works pve2 {storage}"]
    run.roll(["pve2"])
    assert any(f"{storage} is not active on pve2" in line for line in run.said) == waits
    assert [line for line in lab.journal() if "failed" in line] == []
    assert placement(lab)["vm:101"] == ("pve2", "running")


def test_cephs_timeouts_are_waited_out_and_its_old_daemons_named(stepped_lab, new_run):
    lab = stepped_lab(lab={"ceph": "healthy", "version": "9.1.4"}, crs={"ha": "static"}, stride=3)
    run = new_run(lab)
    lab.event("ceph unknown", "after 2 ceph healthy")
    run.at |= dict.fromkeys(("prepare", "drain", "return"), ("ceph-times-out",))
    run.at["work"] = lambda: lab.shell("pve2", "apt-get dist-upgrade")
    run.at["verify"] = ["ceph unknown", "after 12 ceph healthy"]
    run.roll(["pve2"])
    [warning] = [text for text in run.warned if "Ceph" in text]
    assert "mon.pve2 (19.2.1, installed 19.2.2) and osd.1 (" in warning
    again = new_run(lab)
    again.roll(["pve2"], reboot="always")
    assert not [text for text in again.warned if "Ceph" in text]


@pytest.mark.parametrize(
    ("ceph", "reason"),
    [("unhealthy", "32 of 128 placement groups"), ("unknown", "do not answer"), ("healthy", "")],
)
def test_rebalance_waits_while_ceph_recovers(start_lab, tmp_path, ceph, reason):
    lab = start_lab(small_cluster([vm(103, "pve1"), vm(104, "pve1")], lab={"ceph": ceph}))
    held = run_module("rebalance", lab, check=True, output_dir=tmp_path)["held_back"]
    assert [reason in text for text in held] == [True] * bool(reason)


@pytest.mark.parametrize(
    ("events", "version", "sent"),
    [
        (["guest-paused 200"], "9.2.6", {"online", "with-conntrack-state"}),
        (["stats-stop pve2", "guest-stopped 200"], "9.2.6", set()),
        ([], "8.4.1", {"online"}),
    ],
)
def test_a_migration_goes_by_the_state_of_the_moment(stepped_lab, events, version, sent):
    lab = stepped_lab(outside_ha=[OUTSIDER])
    lab.event(f"version pve3 {version}", *events)
    run_module("ha_migrate", lab, guest=200, node="pve3")
    [write] = lab.writes()
    assert write["params"].keys() - {"target", "with-local-disks"} == sent


def test_a_window_opens_beside_an_empty_node_in_maintenance(stepped_lab, new_run):
    lab = stepped_lab()
    lab.event("maintenance-on pve3")
    lab.rounds(8)
    run = new_run(lab)
    run.window("ignore")
    assert run.closing["changed"]


@pytest.mark.parametrize(
    ("state", "live"), [("started", ["pve3"]), ("freeze", []), ("stopped", [])]
)
def test_a_node_in_maintenance_keeps_its_watchdog_for_an_active_service(state, live):
    manager = {
        "agents": {"pve3": {"mode": "maintenance", "state": "maintenance"}},
        "services": {"vm:100": {"state": state, "node": "pve3"}},
    }
    assert readiness.live_watchdogs(parse_snapshot(snapshot(manager=manager))) == live


@pytest.mark.parametrize("status", ["online", "offline"])
def test_a_dead_nodes_task_blocks_nothing(status):
    nodes = ("pve1", "pve2", node("pve3", status=status))
    tasks = [{"type": "vzdump", "node": "pve3"}]
    cluster = parse_snapshot(snapshot(nodes=nodes, running_tasks=tasks))
    assert bool(readiness.activity(cluster)) == (status == "online")


@pytest.mark.parametrize("armed", ["armed", "standby"])
def test_an_idle_managers_view_of_the_nodes_is_not_believed(armed):
    manager = {"armed_state": armed, "node_status": {"pve3": "unknown"}}
    absent = settling.absences(parse_snapshot(snapshot(manager=manager)))
    assert absent == ["HA has not seen pve3 again"] * (armed == "armed")


@pytest.mark.parametrize(("armed", "resting"), [("armed", "pve2"), ("standby", "pve3")])
def test_with_an_idle_manager_each_node_says_whether_it_is_in_maintenance(
    monkeypatch, armed, resting
):
    current = [{"type": "fencing", "armed-state": armed}]
    status = {
        "manager_status": {"node_status": {"pve2": "maintenance", "pve3": "online"}},
        "lrm_status": {"pve2": {"mode": "active"}, "pve3": {"mode": "maintenance"}},
    }
    manager = state_api.parse_manager(current, status)
    monkeypatch.setattr(state_api, "read_manager", lambda _client: manager)
    with DirectLab(snapshot()) as lab:
        nodes = run_module("cluster_info", lab)["snapshot"]["nodes"]
    assert [one["node"] for one in nodes if one["status"] == "maintenance"] == [resting]


@pytest.mark.parametrize(("status", "target"), [("offline", "pve1"), ("maintenance", "pve3")])
def test_a_drains_forecast_brings_back_no_dead_node(status, target):
    nodes = ("pve1", "pve2", node("pve3", status=status, maxmem=512 * GIB))
    guests = [vm(100, "pve1"), vm(101, "pve2"), OUTSIDER]
    start = snapshot(guests, nodes, resources=[{"sid": "vm:100"}, {"sid": "vm:101"}])
    drain = DrainPlanner(parse_snapshot(start), "migrate", FailoverSettings()).plan("pve2")
    assert (drain.moves, drain.holdouts[0].target) == ({"vm:101": "pve1"}, target)
