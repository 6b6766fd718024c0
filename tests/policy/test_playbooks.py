"""The playbooks `export` and `apply`, and the lookup, as a user runs them."""

import pytest

from support.playbooks import run_playbook
from support.policies import ALL_ENROLLED, guest_rule, small
from support.summaries import summary_in

pytestmark = pytest.mark.playbook
FROM_FILE = {"evenkeel_policy_file": "my policy.yml"}


def test_export_then_the_drift_check_then_apply(start_lab, tmp_path):
    rule = guest_rule("apart", "vm:100,vm:101", "negative", comment="{{ 6 * 7 }} {% x")
    lab = start_lab(small(resources=ALL_ENROLLED, rules=[rule]))
    checking = {**FROM_FILE, "evenkeel_fail_on_drift": "yes", "evenkeel_prune": "true"}

    def apply(variables, *arguments, fails=False):
        return run_playbook("evenkeel.pve.apply", tmp_path, lab.env, variables, arguments, fails)

    output = run_playbook("evenkeel.pve.export", tmp_path, lab.env, FROM_FILE)
    file = tmp_path / "my policy.yml"
    assert summary_in(output).startswith(f"The policy is in {file}\nNext: ")
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert "matches the policy" in summary_in(apply(checking))
    assert lab.writes() == []

    lab.delete("/cluster/ha/rules/apart")
    assert "create rule apart" in summary_in(apply(checking, "--check", "--diff", fails=True))
    assert lab.cluster().rules == {}
    apply({**FROM_FILE, "evenkeel_max_moves": "", "evenkeel_balancer_on": ""})
    assert lab.cluster().rules["apart"].comment == rule["comment"]


LOOKUPS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - assert:
        that:
          - lookup('evenkeel.pve.policy') == {}
    - vars: {evenkeel_policy: "crs: {threshold: 030}", evenkeel_policy_file: ""}
      assert:
        that: lookup('evenkeel.pve.policy').crs.threshold == '030'
    - vars: {evenkeel_policy: {crs: "{{ mode }}"}, mode: static}
      assert:
        that: lookup('evenkeel.pve.policy').crs == 'static'
    - ignore_errors: true
      block:
        - debug: {msg: "{{ lookup('evenkeel.pve.policy', 'twice.yml') }}"}
        - debug: {msg: "{{ lookup('evenkeel.pve.policy', 'twise.yml') }}"}
        - debug: {msg: "{{ lookup('evenkeel.pve.policy', required=true) }}"}
        - debug: {msg: "{{ lookup('evenkeel.pve.policy', required=true) }}"}
          vars: {evenkeel_policy_file: empty.yml}
"""


def test_the_lookup(tmp_path):
    (tmp_path / "play.yml").write_text(LOOKUPS)
    (tmp_path / "twice.yml").write_text("crs: {}\ncrs: {margn: 1}\n")
    (tmp_path / "empty.yml").touch()
    output = run_playbook("play.yml", tmp_path)
    assert "empty.yml is empty" in output
    for told in (
        "line 2: 'crs' is given twice",
        "'margin'?",
        "'twice.yml'?",
        "There is no policy.",
    ):
        assert told in output
