"""Fencing, reboots and the troubles that events cause."""

import pytest
import requests

from support.clusters import ct, enrolled, snapshot, vm

GUESTS = [vm(100, "pve1"), vm(101, "pve2"), ct(200, "pve2"), vm(102, "pve2"), vm(103, "pve3")]
MANAGED = GUESTS[:3]


@pytest.fixture
def lab(start_lab):
    return start_lab(snapshot(GUESTS, resources=enrolled(MANAGED)))


def disarm(lab, mode="freeze"):
    lab.post("/cluster/ha/status/disarm-ha", **{"resource-mode": mode})
    lab.rounds(2)
    return lab.cluster().manager.armed_state


def places(lab):
    return {sid: (guest.node, guest.status) for sid, guest in lab.cluster().guests.items()}


def test_a_long_partition_reboots_the_nodes_that_run_ha_resources(lab):
    lab.event("quorum-lost")
    lab.rounds(6)
    assert lab.reboots() == []
    lab.rounds(1)
    assert [(row["node"], row["cause"], row["running"]) for row in lab.reboots()] == [
        ("pve1", "fence", ["vm:100"]),
        ("pve2", "fence", ["ct:200", "vm:101", "vm:102"]),
    ]


@pytest.mark.parametrize("mode", ["freeze", "ignore"])
def test_no_partition_reboots_a_node_while_disarmed(lab, mode):
    before = places(lab)
    assert disarm(lab, mode) == "disarmed"
    lab.event("quorum-lost")
    lab.rounds(100)
    lab.event("network-heals")
    lab.post("/cluster/ha/status/arm-ha")
    lab.rounds(20)
    assert lab.reboots() == []
    assert places(lab) == before


def test_a_short_partition_does_no_harm(lab):
    lab.event("partition pve2")
    lab.rounds(4)
    lab.event("network-heals")
    lab.rounds(30)
    assert lab.reboots() == []


def test_a_cut_off_node_is_down_before_its_guests_start_elsewhere(lab):
    lab.event("partition pve2")
    lab.rounds(15)
    [fence] = lab.reboots()
    starts = [task for task in lab.tasks() if task["type"].endswith("start")]
    assert sorted(task["id"] for task in starts) == ["101", "200"]
    assert all(task["node"] != "pve2" and task["starttime"] > fence["time"] for task in starts)
    assert places(lab)["vm:102"] == ("pve2", "stopped")


def test_another_node_takes_over_from_a_lost_master(lab):
    lab.event("node-down pve1")
    with pytest.raises(requests.ConnectionError, match="refused"):
        lab.request("GET", "/version", host=lab.hosts["pve1"])
    assert lab.request("GET", "/nodes/pve1/status").status_code == 595
    lab.rounds(25)
    assert lab.cluster().manager.master == "pve2"
    assert places(lab)["vm:100"] == ("pve3", "running")
    lab.event("node-up pve1")
    assert lab.request("GET", "/version", host=lab.hosts["pve1"]).ok


def test_a_drained_node_reboots_and_gets_its_guests_back(lab):
    before = places(lab)
    assert lab.shell("pve1", "ha-manager crm-command node-maintenance enable pve1")["rc"] == 0
    lab.rounds(5)
    lab.post("/nodes/pve1/status", command="reboot")
    lab.rounds(10)
    assert [(row["node"], row["running"]) for row in lab.reboots()] == [("pve1", [])]
    assert lab.get("/nodes/pve1/status")["uptime"] < 100
    assert lab.cluster().nodes["pve1"].status == "maintenance"
    lab.event("maintenance-off pve1")
    lab.rounds(5)
    assert places(lab) == before


@pytest.mark.parametrize(
    ("policy", "running", "meanwhile"),
    [("conditional", ["ct:200", "vm:101", "vm:102"], "freeze"), ("migrate", ["vm:102"], "started")],
)
def test_a_reboot_follows_the_shutdown_policy(lab, policy, running, meanwhile):
    lab.put("/cluster/options", ha=f"shutdown_policy={policy}")
    lab.shell("pve2", "systemctl reboot")
    lab.rounds(5)
    assert lab.reboots()[0]["running"] == running
    assert lab.cluster().manager.services["vm:101"].state == meanwhile
    lab.rounds(15)
    assert places(lab)["vm:101"] == ("pve2", "running")


def test_reboots_that_do_nothing_or_never_end(lab):
    lab.event("reboot-ignored pve2", "reboot-hangs pve3")
    for node in ("pve2", "pve3"):
        lab.post(f"/nodes/{node}/status", command="reboot")
    lab.rounds(30)
    assert [row["node"] for row in lab.reboots()] == ["pve3"]
    assert not lab.cluster().nodes["pve3"].online
    lab.event("reboot-works pve3")
    lab.rounds(1)
    assert lab.cluster().nodes["pve3"].online


def test_a_hanging_migration_holds_its_lock_and_the_disarm(lab):
    lab.event("migrate-hangs 100")
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve3")
    lab.rounds(20)
    assert lab.cluster().guests["vm:100"].lock == "migrate"
    assert disarm(lab) == "disarming"
    lab.event("migrate-works 100")
    lab.rounds(5)
    assert places(lab)["vm:100"] == ("pve3", "running")
    assert lab.cluster().manager.armed_state == "disarmed"


def test_a_disarm_can_hang(lab):
    lab.event("disarm-hangs")
    assert disarm(lab) == "disarming"


@pytest.mark.parametrize(
    ("config", "cause", "exit_code"),
    [
        ({"hostpci0": "0000:01:00"}, "local devices: hostpci0", 1),
        ({"ide2": "local:iso/a.iso,media=cdrom"}, "local volume", 1),
        ({"scsi0": "fast:vm-100-disk-0"}, "storage 'fast' is not available", 255),
        ({"lock": "backup"}, "locked (backup)", 255),
    ],
)
def test_ha_tries_a_move_that_cannot_work(start_lab, config, cause, exit_code):
    guests = [vm(100, "pve1", config=config)]
    storage = [{"storage": "fast", "type": "zfspool", "nodes": "pve1"}, {"storage": "local"}]
    lab = start_lab(snapshot(guests, resources=enrolled(guests), storage=storage))
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve2")
    lab.rounds(3)
    tasks = lab.get("/nodes/pve1/tasks", typefilter="qmigrate")
    assert [cause in task["status"] for task in tasks] == [True] * (exit_code == 1)
    assert any(cause in row["t"] for row in lab.get("/nodes/pve1/syslog", service="pve-ha-lrm"))
    assert any(
        f"'vm:100' - migration failed (exit code {exit_code})" in one for one in lab.journal()
    )
    assert places(lab)["vm:100"] == ("pve1", "running")


def test_a_guest_recovered_without_its_disk_ends_in_error(start_lab):
    guests = [vm(100, "pve2", config={"scsi0": "local-lvm:vm-100-disk-0"})]
    lab = start_lab(snapshot(guests, resources=[{"sid": "vm:100", "max_relocate": 0}]))
    lab.event("node-down pve2")
    lab.rounds(20)
    assert lab.cluster().manager.services["vm:100"].state == "error"


@pytest.mark.parametrize(
    ("fault", "status", "written"),
    [("lock-timeout", 500, False), ("595", 595, False), ("596 after", 596, True)],
)
def test_a_fault_hits_the_chosen_write_once(lab, fault, status, written):
    lab.event(f"fault {fault} write=2")
    path = "/cluster/ha/resources/vm:100"
    lab.put(path, comment="one")
    assert lab.request("PUT", path, data={"comment": "two"}).status_code == status
    assert lab.get(path)["comment"] == ("two" if written else "one")
    lab.put(path, comment="three")
    assert [row["status"] for row in lab.writes()] == [200, status, 200]


def test_a_dropped_connection_is_logged_without_a_status(lab):
    lab.event("fault drop path=/cluster/options")
    with pytest.raises(requests.ConnectionError):
        lab.put("/cluster/options", crs="ha=static")
    assert lab.writes()[-1]["status"] == 0


def test_events_can_wait_for_a_round_or_a_request(lab):
    lab.event("after 2 guest-stopped 103", "when GET /version then api-down")
    lab.rounds(1)
    assert places(lab)["vm:103"][1] == "running"
    lab.rounds(1)
    assert places(lab)["vm:103"][1] == "stopped"
    lab.get("/version")
    with pytest.raises(requests.ConnectionError):
        lab.get("/version")


@pytest.mark.parametrize(
    ("event", "complaint"),
    [
        ("node-dwn pve1", "nearest is node-down"),
        ("node-down", "node-down NODE"),
        ("node-down pve9", "not one of pve1"),
        ("load 100 lots", "not a number"),
        ("after 3 explode", "no event"),
        ("guest-created 100 pve1", "exists"),
        ("fault 595 sometimes", "not one of"),
        ("", "no event"),
    ],
)
def test_a_mistaken_event_is_refused(lab, event, complaint):
    response = lab.request("POST", "/lab/event", data={"event": event})
    assert response.status_code == 400
    assert complaint in response.json()["errors"]["event"]


def test_the_probe_follows_the_guest(lab):
    def status(vmid):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(lab.probe_url.format(vmid=vmid)).status_code

    lab.event("guest-unhealthy 100 pve3", "guest-stopped 103")
    assert (status(100), status("guest100"), status(103), status(999)) == (200, 200, 503, 404)
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve3")
    lab.rounds(3)
    assert status(100) == 503


def test_ceph_is_absent_unless_asked_for_and_feels_a_lost_node(lab):
    assert "binary not installed" in lab.request("GET", "/cluster/ceph/status").reason
    lab.event("ceph healthy")
    asked = {"service": "osd", "id": 0, "action": "stop"}
    assert lab.get("/nodes/pve1/ceph/cmd-safety", **asked)["safe"] == 1
    lab.put("/cluster/ceph/flags/noout", value=1)
    lab.event("node-down pve3")
    checks = lab.get("/cluster/ceph/status")["health"]["checks"]
    assert set(checks) == {"OSDMAP_FLAGS", "OSD_DOWN", "PG_DEGRADED"}
    assert lab.get("/nodes/pve1/ceph/cmd-safety", **asked)["safe"] == 0
