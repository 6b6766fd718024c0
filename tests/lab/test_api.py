"""Logins, privileges, versions and the endpoints that no recording covers."""

import json
import signal
import subprocess
import sys

import pytest

from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab import server
from support.clusters import ct, node, snapshot, vm

GUESTS = [vm(100, "pve1", pool="web"), ct(200, "pve2")]


@pytest.fixture
def lab(start_lab):
    return start_lab(snapshot(GUESTS))


def test_a_ticket_needs_its_csrf_token_to_write_and_expires(lab):
    wrong = {"username": "root@pam", "password": "guess"}
    assert lab.request("POST", "/access/ticket", data=wrong).status_code == 401
    login = lab.post("/access/ticket", username="root@pam", password=lab.password)
    cookie = {"Cookie": f"PVEAuthCookie={login['ticket']}"}
    signed = {**cookie, "CSRFPreventionToken": login["CSRFPreventionToken"]}
    assert lab.request("GET", "/version", headers=cookie).ok
    assert lab.request("PUT", "/cluster/options", headers=cookie).status_code == 401
    assert lab.request("PUT", "/cluster/options", headers=signed).ok
    lab.event("tickets-expire")
    assert lab.request("GET", "/version", headers=cookie).status_code == 401
    assert lab.password not in (lab.directory / "requests.jsonl").read_text()


def test_a_token_for_one_pool_silently_sees_less(lab):
    token = lab.token(["VM.Audit@/pool/web"])["api_token_id"]

    def read(path):
        return lab.request("GET", path, token).json()["data"]

    assert [(r["vmid"], r.get("pool")) for r in read("/cluster/resources?type=vm")] == [(100, None)]
    assert read("/storage") == []
    assert read("/access/permissions") == {
        "/pool/web": {"VM.Audit": 1},
        "/vms/100": {"VM.Audit": 0},
    }
    assert "vmbr0" not in [row["iface"] for row in read("/nodes/pve1/network")]
    refusal = lab.request("GET", "/nodes/pve2/lxc/200/config", token)
    assert refusal.reason == "Permission check failed (/vms/200, VM.Audit)"


@pytest.mark.parametrize(
    ("version", "statuses"),
    [
        ("8.4.1", [501, 200, 400, 501]),
        ("9.0.10", [200, 500, 400, 501]),
        ("9.1.4", [200, 500, 400, 501]),
        ("9.2.3", [200, 500, 200, 200]),
    ],
)
def test_each_node_answers_as_its_own_version(start_lab, version, statuses):
    lab = start_lab(snapshot(nodes=[node("pve1", version=version), "pve2", "pve3"]))
    answers = [
        lab.request("GET", "/cluster/ha/rules"),
        lab.request("GET", "/cluster/ha/groups"),
        lab.request("PUT", "/cluster/options", data={"crs": "ha=dynamic"}),
        lab.request("POST", "/cluster/ha/status/arm-ha"),
    ]
    assert [answer.status_code for answer in answers] == statuses
    assert lab.get("/nodes/pve2/version")["version"] == "9.2.11"


def test_a_container_outside_ha_moves_only_by_a_restart(lab):
    path = "/nodes/pve2/lxc/200/migrate"
    assert lab.request("POST", path, data={"target": "pve3"}).status_code == 500
    upid = lab.post(path, target="pve3", restart=1)
    assert lab.get(f"/nodes/pve2/tasks/{upid}/status")["status"] == "running"
    assert lab.get("/nodes/pve2/lxc/200/status/current")["status"] == "stopped"
    lab.rounds(1)
    assert lab.get(f"/nodes/pve2/tasks/{upid}/status")["exitstatus"] == "OK"
    assert lab.get("/nodes/pve3/lxc/200/status/current")["status"] == "running"


def test_shutting_down_an_ha_guest_rewrites_its_requested_state(lab):
    lab.post("/cluster/ha/resources", sid="vm:100")
    lab.rounds(2)
    lab.post("/nodes/pve1/qemu/100/status/shutdown")
    lab.rounds(2)
    assert lab.get("/cluster/ha/resources/vm:100")["state"] == "stopped"
    assert not lab.cluster().guests["vm:100"].running


@pytest.mark.parametrize(
    ("command", "rc", "stdout"),
    [
        ("sudo -n /bin/sh -c 'hostname; whoami'", 0, "pve2\nroot\n"),
        ("false || echo 'a && b' && exit 3", 3, "a && b\n"),
        ("false && echo no", 1, ""),
        ("LANG=C unknown --flag\ntest -e /run/reboot-required", 1, ""),
        ("echo 'open", 2, ""),
    ],
)
def test_the_shell_reads_command_lines(lab, command, rc, stdout):
    outcome = lab.shell("pve2", command)
    assert (outcome["rc"], outcome["stdout"]) == (rc, stdout)
    assert [(row["node"], row["command"]) for row in lab.commands()] == [("pve2", command)]


def test_an_upgrade_brings_a_kernel_that_runs_after_the_reboot(start_lab):
    lab = start_lab(snapshot(lab={"version": "9.1.4"}))
    old = lab.shell("pve1", "uname -r")["stdout"]
    assert "Inst pve-manager [9.1.4]" in lab.shell("pve1", "apt-get -s dist-upgrade")["stdout"]
    assert lab.get("/nodes/pve1/version")["version"] == "9.1.4"
    lab.shell("pve1", "apt-get -y dist-upgrade && test -e /run/reboot-required && reboot")
    lab.rounds(8)
    assert lab.get("/nodes/pve1/version")["version"] == "9.2.11"
    assert lab.shell("pve1", "uname -r")["stdout"] != old


def test_the_command_publishes_its_files_and_ends_on_sigterm(tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(snapshot(GUESTS)))
    flags = ["--cluster", "cluster.json", "--dir", "lab", "--round-seconds", "0"]
    command = [sys.executable, "-m", server.__package__, *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "The lab is up" in process.stdout.readline()
            env = json.loads((tmp_path / "lab" / "env.json").read_text())
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert env["PROXMOX_CA_PATH"] == str(tmp_path / "lab" / "ca.pem")
