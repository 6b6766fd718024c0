"""The role starts a lab, and ordinary tasks reach its nodes without running on this machine."""

import json

import pytest

from support.clusters import snapshot, vm
from support.playbooks import run_playbook

pytestmark = pytest.mark.playbook

PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  roles: [evenkeel.pve.lab]

- hosts: pve2.lab
  become: true
  tasks:
    - shell: touch {{ marker }} && hostname
      register: named
    - copy: {content: secret, dest: "{{ marker }}"}
    - service: {name: corosync, state: restarted}
    - apt: {upgrade: dist}
    - reboot: {reboot_timeout: 300}
    - raw: pveversion
      register: version
    - command: "false"
      register: failing
      ignore_errors: true
    - assert:
        that:
          - named.stdout == 'pve2' == ansible_facts.hostname
          - "'pve-manager/9.2.11' in version.stdout"
          - failing.rc == 1

- hosts: localhost
  gather_facts: false
  tasks:
    - include_tasks: "{{ drill_power_off_tasks }}"
      vars: {drill_node: pve3}
    - raw: hostname
      delegate_to: pve3.lab
      ignore_unreachable: true
      register: lost
    - assert: {that: lost is unreachable}
    - include_role: {name: evenkeel.pve.lab}
      vars: {lab_state: stopped}
"""


def test_tasks_run_in_the_lab_and_not_here(tmp_path):
    marker = tmp_path / "marker"
    cluster = snapshot([vm(100, "pve1")], lab={"version": "9.1.4"})
    (tmp_path / "play.yml").write_text(PLAYBOOK)
    variables = {"lab_cluster": cluster, "lab_dir": "my lab", "lab_lifetime": 600}
    run_playbook("play.yml", tmp_path, variables={**variables, "marker": str(marker)})

    log = (tmp_path / "my lab" / "requests.jsonl").read_text()
    requests = [json.loads(line)["params"] for line in log.splitlines()]
    assert not marker.exists()
    assert any("shutdown -r" in params.get("command", "") for params in requests)
    assert "secret" not in log
    assert not (tmp_path / "my lab" / "env.json").exists()


def test_a_bad_snapshot_fails_the_role_with_its_cause(tmp_path):
    (tmp_path / "play.yml").write_text(PLAYBOOK)
    cluster = snapshot(lab={"reboot_secs": 5})
    output = run_playbook("play.yml", tmp_path, variables={"lab_cluster": cluster}, fails=True)
    assert "has no key reboot_secs" in output
