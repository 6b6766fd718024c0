import json
import re
import shutil

import pytest

from support.clusters import enrolled, snapshot, vm
from support.playbooks import run_playbook
from support.rollouts import POLICY, cluster, configuration, used_cluster
from support.summaries import summary_in

pytestmark = pytest.mark.playbook


def test_check_roll_out_and_roll_back_with_only_the_environment(start_lab, tmp_path):
    lab = start_lab(used_cluster(), round_seconds=0.05)
    baseline = configuration(lab)
    (tmp_path / "policy.yml").write_text(json.dumps(POLICY))
    given = {"evenkeel_policy_file": "policy.yml", "evenkeel_wait": "true", "evenkeel_steps": ""}

    plan = run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given, ["--check", "--diff"])
    assert "Would create rule web-apart" in plan
    assert lab.writes() == []

    summary = summary_in(run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given))
    assert summary.startswith("The rollout is finished")
    assert len(re.findall(r"^  [a-z ]+  simulated  ", summary, re.M)) == 5
    (folder,) = (tmp_path / "evenkeel-output").iterdir()
    (saved,) = folder.glob("change-*.json")
    assert f"-e evenkeel_plan_file={saved}" in summary_in(plan)
    assert summary.endswith(f"The report is {folder / 'report.html'}")
    files = {path.name for path in folder.iterdir()}
    assert files == {saved.name, "report.html", "report.json", "state.json"}

    shutil.move(folder / "state.json", tmp_path / "kept.json")
    given = {"evenkeel_balancer_on": "true", "evenkeel_state": "kept.json"}
    output = run_playbook("evenkeel.pve.rollback", tmp_path, lab.env, given)
    assert re.match(r"Took back \d+ writes\. .* match the baseline", summary_in(output))
    assert configuration(lab) == baseline


@pytest.mark.slow
def test_step_1_upgrades_when_asked(start_lab, tmp_path):
    guests = [vm(100, "pve1")]
    lab = start_lab(snapshot(guests, resources=enrolled(guests)), round_seconds=0.05)
    lab.event("version pve1 9.1.4")
    given = {"evenkeel_policy": {}, "evenkeel_steps": "1", "evenkeel_upgrade": "yes"}
    run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given, ["-i", lab.inventory])
    assert {node.version[:2] for node in lab.cluster().nodes.values()} == {(9, 2)}


def test_a_failed_drill_restores_the_power_and_the_balancer(start_lab, tmp_path):
    guests = [vm(100, "pve1"), vm(101, "pve2")]
    crs = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 90}
    lab = start_lab(snapshot(guests, resources=enrolled(guests), crs=crs), round_seconds=0.05)
    lab.event("start-fails 101")
    given = {"evenkeel_drills": "node_loss", "drill_node": "pve2"}
    inventory = ["-i", lab.inventory]
    output = run_playbook("evenkeel.pve.drill", tmp_path, lab.env, given, inventory, fails=True)
    assert re.search(r"node loss  FAILED  .*did not end as forecast", summary_in(output))
    lab.rounds(20)
    assert lab.cluster().nodes["pve2"].online
    assert lab.cluster().crs.balancing
    assert lab.cluster().notes.entries == {}


@pytest.mark.slow
def test_evenkeel_timeout_ends_a_maintenance_drill_that_hangs(start_lab, tmp_path):
    guests = [vm(100, "pve1"), vm(101, "pve2")]
    lab = start_lab(snapshot(guests, resources=enrolled(guests)), round_seconds=0.05)
    lab.event("migrate-hangs 101")
    given = {"evenkeel_drills": "maintenance", "drill_node": "pve2", "evenkeel_timeout": "3s"}
    inventory = ["-i", lab.inventory]
    output = run_playbook("evenkeel.pve.drill", tmp_path, lab.env, given, inventory, fails=True)
    assert re.search(r"Gave up waiting for .*pve2.* after 3 s", output)


def test_a_rollout_without_a_policy_says_how_to_give_one(start_lab, tmp_path):
    lab = start_lab(cluster())
    output = run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, fails=True)
    assert "evenkeel_policy_file=policy.yml" in summary_in(output)
    assert lab.requests() == []
