"""Plans through the real playbooks: from the check, by file or as AWX hands on, to the run."""

import json

import pytest

from support.awx_variables import dump_extra_vars
from support.clusters import snapshot, vm
from support.maintenance import small_cluster
from support.playbooks import run_playbook
from support.reports import Page

pytestmark = pytest.mark.playbook

SHOW_STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}


def artifacts(output):
    return json.JSONDecoder().raw_decode(output.partition("\tRUN: ")[2])[0]


def plan_file(directory):
    (path,) = directory.glob("evenkeel-output/*/change-*.json")
    return str(path.relative_to(directory))


def test_a_fleet_applies_the_plans_that_its_check_has_published(start_lab, tmp_path):
    labs = {name: start_lab(snapshot([vm(100, "pve1", tags="ha")])) for name in ("no", "010")}
    hosts = {name: {"evenkeel_api": lab.options} for name, lab in labs.items()}
    (tmp_path / "fleet.json").write_text(json.dumps({"evenkeel_clusters": {"hosts": hosts}}))
    given = {"evenkeel_policy": {"resources": [{"guests": "tag:ha", "comment": "2026"}]}}

    def apply(*arguments, fails=False):
        arguments = ["-i", "fleet.json", *arguments]
        return run_playbook("evenkeel.pve.apply", tmp_path, SHOW_STATS, given, arguments, fails)

    published = artifacts(apply("--check"))
    (path,) = tmp_path.glob("evenkeel-output/no/change-*.json")
    plan, page = json.loads(path.read_text()), Page(path.with_name("report.html"))
    assert f"Plan {plan['id']}" in page.text
    assert plan["policy_hash"] in page.text

    (tmp_path / "job.yml").write_text(
        dump_extra_vars({**published, "evenkeel_require_plan": "true"})
    )
    labs["010"].event("guest-created 101 pve2 tags=ha")
    labs["010"].rounds(2)
    assert "Not in the plan: resource vm:101" in apply("-e", "@job.yml", fails=True)
    assert set(labs["no"].cluster().resources) == {"vm:100"}
    assert labs["010"].writes() == []


def test_an_upgrade_keeps_to_its_plan_file(start_lab, tmp_path):
    lab = start_lab(small_cluster(crs={"ha": "static"}), round_seconds=0.1)
    lab.event("version pve3 9.1.4")

    def upgrade(given, *arguments, fails=False):
        arguments = ["-i", str(lab.inventory), *arguments]
        environment = lab.env | SHOW_STATS
        return run_playbook("evenkeel.pve.upgrade", tmp_path, environment, given, arguments, fails)

    checked = upgrade({}, "--check")
    assert artifacts(checked)["evenkeel_plan"]["nodes"] == ["pve3"]
    assert "pve3: pve-manager 9.2" in checked
    given = {"evenkeel_plan_file": plan_file(tmp_path)}
    assert "bound to plan" in upgrade(given)
    assert [row["node"] for row in lab.reboots()] == ["pve3"]

    done = lab.writes()
    lab.event("version pve2 9.1.4")
    told = upgrade(given, fails=True)
    assert "pve3 is done already" in told
    assert "Not in the plan: taking pve2 out of service." in told
    assert lab.writes() == done


@pytest.mark.slow
def test_a_rollouts_plan_binds_its_upgrade_and_its_drill(start_lab, tmp_path):
    lab = start_lab(small_cluster(crs={}), round_seconds=0.05)
    lab.event("version pve3 9.1.4")
    given = {
        "evenkeel_policy": {"crs": {"auto_rebalance": True}, "rollout": {"observe": "1m"}},
        "evenkeel_drills": "maintenance",
        "evenkeel_upgrade": True,
        "evenkeel_wait": True,
    }
    inventory = ["-i", str(lab.inventory)]
    run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given, [*inventory, "--check"])
    given["evenkeel_plan_file"] = plan_file(tmp_path)
    told = run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given, inventory)
    assert "The rollout is finished" in told
    plan = json.loads((tmp_path / given["evenkeel_plan_file"]).read_text())
    drained = [row["command"].split()[-1] for row in lab.commands() if " enable " in row["command"]]
    assert drained == ["pve3", plan["drill_node"]]


@pytest.mark.slow
def test_rolling_maintenance_is_bound_to_its_task_file(start_lab, tmp_path):
    lab = start_lab(small_cluster(), round_seconds=0.1)
    given = {"rolling_maintenance_tasks": "work.yml", "rolling_maintenance_nodes": "pve2"}

    def roll(work, *arguments, fails=False):
        (tmp_path / "work.yml").write_text(f"- ansible.builtin.raw: echo {work}\n")
        arguments = ["-i", str(lab.inventory), *arguments]
        playbook = "evenkeel.pve.rolling_maintenance"
        return run_playbook(playbook, tmp_path, lab.env, given, arguments, fails)

    roll("approved", "--check")
    given["evenkeel_plan_file"] = plan_file(tmp_path)
    assert "The plan's tasks are work.yml" in roll("something else", fails=True)
    assert lab.writes() == []
    roll("approved")
    assert "pve2 is done already" in roll("approved")
    assert [row["node"] for row in lab.commands() if "echo approved" in row["command"]] == ["pve2"]
