"""The capacity playbook, its module and its section of the report."""

import pytest

from support.capacity import POLICY, cluster, sized
from support.direct_lab import DirectLab
from support.modules import run_module
from support.playbooks import run_playbook
from support.summaries import summary_in

GUESTS = [sized(100 + n, f"pve{n}", 20, name=f"app-{n}", tags="app") for n in (1, 2, 3, 4)]
GIVEN = cluster(GUESTS, [f"pve{n}" for n in (1, 2, 3, 4)], name="prod")


def test_the_policy_may_name_the_nodes_and_the_guests_that_come_and_go(tmp_path):
    policy = POLICY | {
        "zones": {"a": ["pve1", "pve2"], "b": ["pve3", "PVE4"]},
        "resources": [{"guests": ["app-1", "app-2"]}],
        "rules": [{"name": "near", "resources": "app-4", "nodes": ["pve4", "pve3"]}],
    }
    asked = {"guest": "memory: 20 GB", "what_if": "{remove_nodes: pve4, remove_guests: app-1}"}
    with DirectLab(GIVEN) as lab:
        result = run_module("cluster_capacity", lab, policy=policy, output_dir=tmp_path, **asked)
        typo = run_module("cluster_capacity", lab, what_if={"retire": "pve4"}, fails=True)
        policy["zones"]["b"].append("pve5")
        asked["what_if"] = {"add_nodes": 1}
        grown = run_module("cluster_capacity", lab, policy=policy, output_dir=tmp_path, **asked)
        assert lab.writes() == []
    # Each node holds three guests of this size, and one node may be lost.
    assert (result["now"]["count"], result["after"]["count"]) == (9 - 4, 6 - 3)
    assert (grown["now"]["count"], grown["after"]["count"]) == (9 - 4, 12 - 4)
    assert not result["changed"]
    assert "what_if: unknown key 'retire'" in typo["msg"]


@pytest.mark.playbook
def test_the_report_has_before_and_after_side_by_side(start_lab, tmp_path):
    lab = start_lab(GIVEN)
    given = {"evenkeel_policy": POLICY, "capacity_what_if": {"grow": 60, "remove_nodes": "pve4"}}
    given["capacity_what_if"]["add_nodes"] = 1
    output = run_playbook("evenkeel.pve.capacity", tmp_path, lab.env, given)
    assert "Now: There is room for 5 more guests of 20 GiB" in summary_in(output)
    (page,) = (path.read_text() for path in tmp_path.rglob("report.html"))
    assert "With pve5 added, pve4 retired, 60 % growth" in page
    assert page.count('class="stack"') == 8
    assert "2 GiB short" in page
    assert lab.writes() == []
