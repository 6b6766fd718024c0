import json

import pytest

from support.clusters import enrolled, snapshot, vm
from support.playbooks import run_playbook
from support.summaries import summary_in

pytestmark = pytest.mark.playbook


def crowded(**crs):
    guests = [vm(100 + index, "pve1", name=f"app-{index}") for index in range(3)]
    return snapshot(guests, name="lab", crs={"ha": "dynamic", **crs}, resources=enrolled(guests))


def nodes_in_use(lab):
    return len({guest.node for guest in lab.cluster().guests.values()})


def test_the_three_levels(start_lab, tmp_path):
    lab = start_lab(crowded(), round_seconds=0.05)

    def run(**variables):
        return run_playbook("evenkeel.pve.rebalance", tmp_path, lab.env, variables)

    output = run(rebalance_level="", rebalance_max_moves="1", rebalance_target="")
    assert "from pve1 to pve2" in output
    assert "changed=0" in output
    assert lab.writes() == []

    (saved,) = tmp_path.glob("evenkeel-output/lab/plan-*.json")
    assert f"-e rebalance_plan_file={saved}\nThe report is " in summary_in(output)
    run(rebalance_level="approved", rebalance_plan_file=str(saved.relative_to(tmp_path)))
    assert nodes_in_use(lab) == 2

    run(rebalance_level="automatic", rebalance_quiet_period="0")
    assert nodes_in_use(lab) == 3
    assert "Made 1 migration" in (tmp_path / "evenkeel-output/lab/report.html").read_text()


def test_guard_fails_only_when_it_had_to_step_in(start_lab, tmp_path):
    lab = start_lab(crowded(**{"ha-auto-rebalance": 1}))
    lab.event("migrate-fails 100")
    lab.rounds(20)
    summary = summary_in(run_playbook("evenkeel.pve.guard", tmp_path, lab.env, fails=True))
    assert "Pinned vm:100" in summary
    assert "Next: Look at each guest" in summary
    policy = {"evenkeel_policy": json.dumps({"quiet_hours": ["daily"]})}
    output = run_playbook("evenkeel.pve.guard", tmp_path, lab.env, policy)
    assert "Paused the balancer" in summary_in(output)
