"""The last lines of a playbook. The runs of each playbook check its usual ones."""

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.plugin_utils._summary.lines import (
    MOST_LINES,
    SUMMARIES,
    cluster_lines,
)
from ansible_collections.evenkeel.pve.plugins.plugin_utils._summary.run import Call, Run
from support.clusters import enrolled, snapshot, vm
from support.collection import ROOT
from support.direct_lab import DirectLab
from support.modules import run_module
from support.reports import lopsided

GUESTS = [vm(100, "pve1"), vm(101, "pve2")]


def failure(message, plugin="any", **keys):
    return Call(plugin, "", {"failed": True, "msg": message, **keys})


def test_every_playbook_does_all_its_work_above_its_summary():
    paths = sorted(ROOT.glob("playbooks/*.yml"))
    assert {path.stem for path in paths} == SUMMARIES.keys()
    for path in paths:
        (play,) = yaml.safe_load(path.read_text())
        assert play.keys().isdisjoint(["pre_tasks", "roles", "post_tasks"])
        (block,) = play["tasks"]
        last = block["always"][-1]
        assert last["evenkeel.pve.playbook_summary"] == {"playbook": path.stem}
        assert (last["run_once"], last["tags"]) == (True, "always")


@pytest.mark.parametrize("check_mode", [False, True])
def test_no_playbook_claims_anything_for_a_run_that_did_nothing(check_mode):
    for playbook in SUMMARIES:
        refused = cluster_lines(playbook, Run([failure("No quorum.")], ["localhost"], check_mode))
        assert (refused[0], refused[1][:15], len(refused)) == (
            "Failed: No quorum.",
            "Next: Deal with",
            2,
        )
        foreign = cluster_lines(playbook, Run([], ["pve1", "pve2"], check_mode))
        assert foreign[0] == "Failed: See the error of pve1 and pve2, above."
        assert "No task" in cluster_lines(playbook, Run([], [], check_mode))[0]


def test_a_long_message_keeps_its_remedy_and_later_failures_are_told():
    long = "\n".join(["Refused:", *(f"- vm:{n}" for n in range(40)), "Move them."])
    calls = [failure(long), failure("HA IS STILL DISARMED."), failure(long)]
    lines = cluster_lines("maintenance_window", Run(calls, ["localhost"]))
    assert len(lines) == MOST_LINES + 2
    assert lines[-4:-1] == ["... 31 more lines, above", "Move them.", "HA IS STILL DISARMED."]


def test_apply_tells_a_plan_a_change_and_a_change_that_broke_off(tmp_path):
    def ending(check=False, fails=False, **policy):
        result = run_module(
            "policy_apply", lab, check=check, fails=fails, policy=policy, output_dir=tmp_path
        )
        run = Run([Call("policy_apply", "", result)], ["localhost"] * fails, check)
        return cluster_lines("apply", run), result

    home = {"name": "home", "type": "node-affinity", "resources": [100], "nodes": ["pve3"]}
    with DirectLab(snapshot(GUESTS, resources=enrolled(GUESTS))) as lab:
        lines, result = ending(check=True, rules=[home])
        assert lines[0] == "Would make 1 change, for which HA would move 1 guest."
        assert lines[1].endswith(f"-e evenkeel_plan_file={result['plan_file']}")
        lines, result = ending(rules=[home])
        assert lines[0] == "Made 1 change, for which HA will move 1 guest."
        assert ending(rules=[home])[0][0] == "The cluster matches the policy."
    broken = failure("Refused.", "policy_apply", changed=True, writes=result["writes"])
    assert cluster_lines("apply", Run([broken], ["localhost"]))[:2] == [
        "Made 1 change first: create rule home.",
        "Failed: Refused.",
    ]


def test_a_node_whose_drain_was_undone_is_not_done():
    def step(name, **result):
        return Call("maintenance_node", name, result)

    calls = [
        step("begin", order=["pve1", "pve2", "pve3"]),
        step("verify", rebooted=True),
        step("return", node="pve1", not_returned=["vm:100"]),
        failure("vm:101 did not leave pve2."),
        step("return", node="pve2", not_returned=[]),
    ]
    assert cluster_lines("upgrade", Run(calls, ["localhost"]))[:4] == [
        "Done and back in service: pve1.",
        "Rebooted: pve1.",
        "Not done: pve2 and pve3.",
        "1 guest did not go back: vm:100.",
    ]


def test_recommended_moves_that_could_not_be_saved_are_not_told_as_made(tmp_path):
    (tmp_path / "file").touch()
    with DirectLab(lopsided()) as lab:
        options = {"level": "recommend", "quiet_period": "0s", "output_dir": tmp_path / "file"}
        result = run_module("rebalance", lab, fails=True, **options)
    lines = cluster_lines("rebalance", Run([Call("rebalance", "", result)], ["localhost"]))
    assert result["moves"]
    assert lines[0].startswith("Failed: Cannot write")


def test_an_unwritable_output_directory_fails_neither_apply_nor_a_move(direct_lab, tmp_path):
    (tmp_path / "file").touch()
    options = {"policy": {"resources": "all"}, "output_dir": tmp_path / "file"}
    lab = direct_lab(snapshot(GUESTS))
    for check in (True, False):
        result = run_module("policy_apply", lab, check=check, **options)
        lines = cluster_lines("apply", Run([Call("policy_apply", "", result)], [], check))
        assert ("2 changes" in lines[0], len(lines)) == (True, 2)
    lab.rounds(3)
    moved = run_module("ha_migrate", lab, guest=100, node="pve3", output_dir=tmp_path / "file")
    assert moved["changed"]


@pytest.mark.parametrize(("check_mode", "verb"), [(False, "Undone"), (True, "Would undo")])
def test_recover_says_that_it_undoes_what_a_run_had_left(check_mode, verb):
    result = {"recovered": ["The balancer was paused, by rebalance"], "left_alone": []}
    lines = cluster_lines("recover", Run([Call("maintenance_recover", "", result)], [], check_mode))
    assert lines[0] == f"{verb}: The balancer was paused, by rebalance."
