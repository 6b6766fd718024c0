"""What a failure looks like under Ansible's default callback."""

import json
import re

import pytest

from support.clusters import GIB, snapshot, vm
from support.playbooks import run_playbook
from support.summaries import summary_in

pytestmark = pytest.mark.playbook

FULL = snapshot([vm(99 + n, f"pve{n}", maxmem=48 * GIB, mem=46 * GIB) for n in (1, 2, 3)])
POLICY = {"resources": ["all"]}


def printed(output):
    return [json.loads(one) for one in re.findall(r"^fatal: .*? => (.*)", output, re.M)]


def test_a_failure_prints_its_message_and_registers_every_key(start_lab, tmp_path):
    audit = {"evenkeel.pve.cluster_audit": {"policy": POLICY, "fail_on": "blocker"}}
    kept = "{{ [own, retried, ansible_failed_result, audit_result] | map('list') | to_json }}"
    tasks = [
        {**audit, "register": "own", "ignore_errors": True},
        {**audit, "register": "retried", "ignore_errors": True, "retries": 1, "delay": 0},
        {
            "block": [{"import_role": {"name": "evenkeel.pve.audit"}}],
            "rescue": [{"copy": {"content": kept, "dest": str(tmp_path / "keys.json")}}],
        },
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (tmp_path / "site.yml").write_text(json.dumps([play]))
    variables = {"evenkeel_policy": POLICY, "audit_fail_on": "blocker"}
    output = run_playbook("site.yml", tmp_path, start_lab(FULL).env, variables)

    own, retried, role = printed(output)
    assert own == role == {"msg": retried["msg"]}
    assert f"failover-memory: {retried['findings'][0]['message']}" in own["msg"]
    assert retried["findings"][0]["advice"] in own["msg"]
    for keys in json.loads((tmp_path / "keys.json").read_text()):
        assert {"failed", "msg", "ready", "verdict", "findings", "report", "published"} <= {*keys}


def test_a_rescue_can_tell_which_of_its_own_tasks_failed(start_lab, tmp_path):
    audit = {"evenkeel.pve.cluster_audit": {"policy": POLICY, "fail_on": "blocker"}}
    (tmp_path / "inner.json").write_text(json.dumps([{"block": [audit]}]))
    tell = {"debug": {"msg": "Rescued {{ ansible_failed_task.action }}"}}
    tasks = [{"block": [one], "rescue": [tell]} for one in (audit, {"include_tasks": "inner.json"})]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (tmp_path / "site.yml").write_text(json.dumps([play]))
    output = run_playbook("site.yml", tmp_path, start_lab(FULL).env, {})
    assert output.count("Rescued evenkeel.pve.cluster_audit") == 2


def test_under_no_log_the_summary_neither_shows_nor_denies_the_work(start_lab, tmp_path):
    environment = {**start_lab(snapshot([vm(100, "pve1")])).env, "ANSIBLE_NO_LOG": "true"}
    output = run_playbook("evenkeel.pve.apply", tmp_path, environment, {"evenkeel_policy": POLICY})
    assert "The run succeeded, and no_log hides its results." in summary_in(output)
    assert "vm:100" not in output


def test_a_fleet_ends_with_each_clusters_outcome_and_those_not_started(start_lab, tmp_path):
    full, fine = start_lab(FULL), start_lab(snapshot([vm(100, "pve1")]))
    clusters = {
        "gate": {"evenkeel_api": full.options},
        "fine": {},
        "token": {"evenkeel_api": {**fine.options, "api_token_secret": "wrong-secret"}},
        "policy": {"evenkeel_policy": "", "evenkeel_policy_file": "missing.yml"},
        "later": {},
    }
    shared = {"evenkeel_api": fine.options, "evenkeel_policy": POLICY}
    (tmp_path / "i.json").write_text(
        json.dumps({"evenkeel_clusters": {"hosts": clusters, "vars": shared}})
    )
    variables = {"evenkeel_serial": 2, "evenkeel_steps": "1-2"}
    output = run_playbook("evenkeel.pve.rollout", tmp_path, {}, variables, ["-i", "i.json"], True)

    assert [list(result) for result in printed(output)] == [["msg"]] * 3
    summary, folder = summary_in(output), tmp_path / "evenkeel-output"
    assert re.search(r"^fine: Next: Go on with step 3.*evenkeel_plan_file=/", summary, re.M)
    assert re.search(r"^gate: Failed: .*\ngate: - failover-memory: ", summary, re.M)
    assert f"gate: The report is {folder}/gate/report.html" in summary
    assert "on 1 of 5 clusters. Failed: gate. Still to come: token, policy and later." in summary
    assert "token: Failed: Proxmox refused the token" in summary
    assert "policy: Failed: There is no policy file" in summary
    assert summary.splitlines()[-2:] == [
        "The playbook succeeded on 1 of 5 clusters. Failed: gate, token and policy."
        " Not started: later.",
        f"The overview is {folder}/index.html",
    ]
