"""The lists lag and expire, and guests have more states than running and stopped."""

import pytest

from support.clusters import GIB, ct, enrolled, node, snapshot, stopped, vm
from support.direct_lab import DirectLab

GUESTS = [
    vm(100, "pve1"),
    stopped(vm(101, "pve1")),
    vm(102, "pve3", memhost=3 * GIB),
    ct(200, "pve1"),
]


@pytest.fixture
def lab():
    return DirectLab(snapshot(GUESTS))


def listed(lab, name):
    return next(row for row in lab.get("/cluster/resources") if row["id"] == name)


def test_a_stalled_node_keeps_old_values_and_then_is_unknown(lab):
    lab.event("stats-stop pve1", "guest-started 101", "guest-created 103 pve1")
    lab.rounds(29)
    assert [listed(lab, f"qemu/{n}")["status"] for n in (101, 103)] == ["stopped", "unknown"]
    assert [row["status"] for row in lab.get("/nodes/pve1/qemu")] == ["running"] * 3
    lab.rounds(2)
    names = "node/pve1", "qemu/100", "storage/pve1/local"
    assert {listed(lab, name)["status"] for name in names} == {"unknown"}
    lab.event("stats-resume pve1")
    lab.rounds(1)
    assert listed(lab, "qemu/101")["status"] == "running"


def test_a_nodes_own_lists_hold_what_the_token_may_see(lab):
    token = lab.post("/lab/token", privileges="VM.Audit,NoAccess@/vms/101")["token_id"]
    rows = lab.send("GET", "/nodes/pve1/qemu", {"full": 1}, token)[1]["data"]
    assert [(row["vmid"], row["qmpstatus"]) for row in rows] == [(100, "running")]
    assert [(row["vmid"], row["type"]) for row in lab.get("/nodes/pve1/lxc")] == [(200, "lxc")]
    assert lab.get("/cluster/nextid") == "103"


def test_failed_storage_is_inactive_at_once_and_unknown_later(lab):
    lab.event("storage-fails pve3 shared")
    [row] = lab.get("/nodes/pve3/storage", storage="shared")
    assert (row["active"], row["total"]) == (0, 0)
    assert listed(lab, "storage/pve3/shared")["status"] == "available"
    lab.rounds(31)
    assert listed(lab, "storage/pve3/shared")["status"] == "unknown"


def test_the_backup_of_a_stopped_vm_starts_qemu_but_not_the_guest(lab):
    lab.event("backup-starts 101")
    lab.post("/cluster/ha/resources", sid="vm:101", state="stopped")
    lab.rounds(4)
    live = lab.get("/nodes/pve1/qemu/101/status/current")
    assert (live["status"], live["qmpstatus"], live["lock"]) == ("running", "prelaunch", "backup")
    assert listed(lab, "qemu/101")["status"] == "prelaunch"
    assert lab.cluster().services["vm:101"].state == "stopped"
    lab.event("backup-ends 101")
    assert lab.cluster().guests["vm:101"].status == "stopped"


def test_ha_cannot_stop_a_locked_guest(lab):
    lab.event("backup-starts 100")
    lab.post("/cluster/ha/resources", sid="vm:100", state="stopped")
    lab.rounds(4)
    assert lab.cluster().services["vm:100"].state == "error"
    assert lab.cluster().guests["vm:100"].running


@pytest.mark.parametrize("resources", [[], [{"sid": "vm:100"}]])
def test_the_shutdown_of_a_paused_vm_is_refused_at_once(resources):
    lab = DirectLab(snapshot([vm(100, "pve1", status="paused")], resources=resources))
    status, body = lab.send("POST", "/nodes/pve1/qemu/100/status/shutdown")
    assert (status, body["message"].strip()) == (500, "VM is paused - cannot shutdown")


def test_a_paused_vm_moves_only_online_and_stays_paused(lab):
    lab.event("guest-paused 100 io-error")
    assert lab.send("POST", "/nodes/pve1/qemu/100/migrate", {"target": "pve2"})[0] == 500
    lab.post("/nodes/pve1/qemu/100/migrate", target="pve2", online=1)
    lab.rounds(2)
    assert [listed(lab, "qemu/100")[key] for key in ("node", "status")] == ["pve2", "io-error"]


def test_a_dead_nodes_task_ends_only_when_the_node_is_back(lab):
    lab.event("backup-starts 102", "node-down pve3")
    lab.rounds(100)
    assert "endtime" not in lab.get("/cluster/tasks")[0]
    lab.event("node-up pve3")
    assert lab.get("/cluster/tasks")[0]["status"] == "unexpected status"


def test_a_vm_takes_its_memhost_with_it(lab):
    before = listed(lab, "node/pve2")["mem"]
    lab.post("/nodes/pve3/qemu/102/migrate", target="pve2", online=1)
    lab.rounds(2)
    assert listed(lab, "node/pve2")["mem"] - before == listed(lab, "qemu/102")["memhost"] == 3 * GIB


def test_the_zfs_cache_shows_only_in_the_history():
    lab = DirectLab(snapshot(nodes=[node("pve1", arcsize=GIB, ksm=2 * GIB)]))
    assert lab.get("/nodes/pve1/rrddata", timeframe="hour")[-1]["arcsize"] == GIB
    assert lab.get("/nodes/pve1/status")["ksm"] == {"shared": 2 * GIB}


def test_a_tab_before_a_resources_comment_is_lost(lab):
    lab.post("/cluster/ha/resources", sid="vm:100", comment="\ta\tb")
    assert lab.get("/cluster/ha/resources/vm:100")["comment"] == "a\tb"


def test_groups_do_not_become_rules_while_a_node_is_in_maintenance():
    lab = DirectLab(snapshot(GUESTS, resources=enrolled(GUESTS)))
    lab.event("maintenance-on pve2")
    lab.rounds(3)
    lab.event("legacy-group old pve1 100")
    lab.rounds(20)
    assert len(lab.get("/cluster/ha/groups")) == 1
    lab.event("maintenance-off pve2")
    lab.rounds(8)
    assert lab.send("GET", "/cluster/ha/groups")[0] == 500


def test_an_older_node_hides_scheduler_options_that_it_does_not_know_and_drops_them():
    nodes = ["pve1", node("pve2", version="9.1.4")]
    lab = DirectLab(snapshot(nodes=nodes, crs={"ha": "dynamic"}))
    assert "crs" not in lab.send("GET", "/cluster/options", node="pve2")[1]["data"]
    lab.send("PUT", "/cluster/options", {"description": "a"}, node="pve2")
    assert "crs" not in lab.get("/cluster/options")
