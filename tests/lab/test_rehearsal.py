"""The rehearsal and the comparison, with a lab standing in for the real cluster."""

import json
import socket

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab_check import compare
from ansible_collections.evenkeel.pve.plugins.plugin_utils._rehearsal import probing
from support.clusters import ct, enrolled, snapshot, vm
from support.lab import AUDITOR
from support.modules import run_module
from support.playbooks import run_playbook
from support.summaries import summary_in

GUESTS = [vm(vmid, "pve1", name=f"web-{vmid}", cpu=0.9) for vmid in range(100, 106)]


@pytest.mark.parametrize(
    "policy",
    [
        {"probes": [{"guests": "all", "url": "http://{name}.example.com/"}]},
        {"Probes": [{"Guests": "all", "HTTP": "http://{name}.example.com/", "timeout": 2}]},
        {"probes": [{"guests": "all", "tcp": "db.example.com:5432"}, {"guests": 100, "port": 22}]},
        "probes: [{guests: all, host: db.example.com, port: 5432}]",
    ],
)
def test_every_spelling_of_a_probe_is_pointed_at_the_lab(policy):
    url = "http://127.0.0.1:1/health/{vmid}"
    before, after = parse_policy(policy).probes, parse_policy(probing(policy, url)).probes
    assert [(one.selection, one.timeout, one.url, one.host) for one in after] == [
        (one.selection, one.timeout, url, None) for one in before
    ]


@pytest.mark.playbook
def test_a_rehearsal_rolls_out_in_the_lab_and_touches_nothing_real(start_lab, tmp_path):
    real = start_lab(snapshot(GUESTS, name="prod"))
    with socket.create_server(("127.0.0.1", 0)) as application:
        policy = {
            "crs": {"mode": "dynamic", "auto_rebalance": True, "threshold": 20, "margin": 5},
            "resources": [{"guests": ["all"]}],
            "probes": [{"guests": "all", "tcp": f"127.0.0.1:{application.getsockname()[1]}"}],
            "rollout": {"pilot": ["100-102"], "observe": "10m", "max_migrations_per_hour": 60},
        }
        (tmp_path / "policy.yml").write_text(json.dumps(policy))
        variables = {
            "evenkeel_policy_file": "policy.yml",
            "evenkeel_api": real.token(AUDITOR),
            "evenkeel_output_dir": "out",
        }
        output = run_playbook("evenkeel.pve.rehearse", tmp_path, real.env, variables)
        application.setblocking(False)
        with pytest.raises(BlockingIOError):
            application.accept()

    assert real.writes() == []
    assert "The rollout succeeded in the lab" in summary_in(output)
    [directory] = (tmp_path / "out").glob("*/*")
    assert (directory / "prod-rehearsal" / "report.html").exists()
    assert "ha-auto-rebalance=1" in (directory / "lab" / "requests.jsonl").read_text()


@pytest.fixture
def replies(start_lab):
    guests = [*GUESTS, ct(200, "pve2")]
    real = start_lab(snapshot(guests, resources=enrolled(guests)))
    return run_module("lab_compare", real)


def test_the_comparison_names_what_differs(replies):
    shapes = replies["shapes"]
    assert compare(replies["snapshot"], shapes)["differences"] == []
    shapes["nodes/NODE/status"]["data.uptime"] = ["text"]
    del shapes["cluster/ha/status/manager_status"]["data.manager_status.service_status.*.node"]
    shapes["cluster/ha/rules"] = {"refused": ["501"]}
    shapes["nodes/NODE/syslog?service=pve-ha-crm"] = {"refused": ["403"]}
    outcome = compare(replies["snapshot"], shapes)
    assert outcome["differences"] == [
        "/cluster/ha/status/manager_status:"
        " data.manager_status.service_status.*.node is only in the lab",
        "/cluster/ha/rules: the cluster answers 501, the lab 200",
        "/nodes/NODE/status: data.uptime is text, in the lab a number",
    ]
    assert outcome["forbidden"] == ["nodes/NODE/syslog?service=pve-ha-crm"]


@pytest.mark.playbook
def test_the_comparison_only_reads(start_lab, tmp_path):
    real = start_lab(snapshot(GUESTS, lab={"ceph": "healthy"}))
    real.event("fault refuse method=GET path=/cluster/config/totem times=always")
    variables = {"evenkeel_api": real.token(AUDITOR)}
    output = run_playbook("evenkeel.pve.compare_lab", tmp_path, real.env, variables)
    assert "Differences: 1." in output
    assert "have 1 difference in" in summary_in(output)
    assert "/cluster/config/totem: the cluster answers 500, the lab 200" in output
    assert real.writes() == []
