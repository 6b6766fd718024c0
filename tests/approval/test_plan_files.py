"""How a plan reaches a run: as a file that people have handled, or from an earlier job."""

import json
from pathlib import Path

import pytest

from support.approval import VOUCHED, bound, edit_guest, refusal
from support.clusters import snapshot, vm
from support.modules import run_module

RULE = {"name": "no", "nodes": "pve1", "resources": 100, "comment": "Zürich {{ 1 }}"}
POLICY = {"crs": {"threshold": 12.5}, "resources": ["tag:ha"], "rules": [RULE]}
START = snapshot([vm(100, "pve1", name="010", tags="ha"), vm(101, "pve2")], name="2026")


def apply(lab, fails=False, **options):
    return run_module("policy_apply", lab, policy=POLICY, fails=fails, **options)


@pytest.fixture
def lab(direct_lab):
    return direct_lab(START)


def test_a_file_that_was_saved_again_still_binds(lab):
    checked = apply(lab, check=True)
    path = Path(checked["plan_file"])
    text = path.read_text()
    tidied = json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False)
    for content in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        tidied.encode("utf-16"),
        json.dumps(checked["published"]).encode(),
    ):
        path.write_bytes(content)
        assert "bound to plan" in apply(lab, check=True, **bound(checked))["progress"][0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("vm:100", "vm:101"), "was edited"),
        (lambda text: text.replace('"made": ', '"made": 1'), "was edited"),
        (lambda text: text.replace('"apply"', '"rollout"'), "was edited"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade the collection"),
        (lambda text: text[:300], "damaged or cut short"),
        (lambda _text: "", "damaged or cut short"),
        (lambda _text: "[]", "damaged or cut short"),
        (lambda _text: "{}", "holds no plan"),
        (lambda _text: '{"format": 1, "id": "ab", "moves": []}', "is not a plan of apply"),
    ],
)
def test_a_damaged_file_binds_nothing_and_nothing_runs(lab, damage, message):
    checked = apply(lab, check=True)
    path = Path(checked["plan_file"])
    path.write_text(damage(path.read_text()))
    told = refusal(lab, lambda: apply(lab, True, **bound(checked)))
    assert message in told
    assert path.name in told


def test_a_missing_plan_or_one_of_another_kind_is_refused(lab):
    rollout = run_module("rollout_step", lab, policy=POLICY, check=True, tune=False)
    for approval, message in (
        ({"plan_file": "gone.json"}, "Cannot read the plan gone.json"),
        ({"require_plan": "true", "plan": ""}, "this run has no plan"),
        ({"plan_file": rollout["plan_file"]}, "is for the playbook rollout, and this is apply"),
        ({"plan_max_age": "soon"}, "evenkeel_plan_max_age"),
    ):
        assert message in refusal(lab, lambda: apply(lab, True, approval=approval))  # noqa: B023


def test_an_inherited_plan_binds_only_when_it_is_required(lab):
    plan = apply(lab, check=True)["published"]["evenkeel_plan"]
    edit_guest(lab, "vm:101", tags=("ha",))
    required = {"plan": plan, "require_plan": True}
    assert "vm:101" in refusal(lab, lambda: apply(lab, True, approval=required))
    assert apply(lab, approval={"plan": plan, "require_plan": "", "plan_file": ""})["changed"]


def test_each_member_of_a_fleet_takes_only_its_own_plan(direct_lab):
    east = apply(direct_lab(START), check=True, cluster_label="east")
    lab = direct_lab(START)
    for env in ({}, VOUCHED):
        options = {"cluster_label": "no", "env": env, **bound(east)}
        told = refusal(lab, lambda: apply(lab, True, **options))  # noqa: B023
        assert "another cluster, east, and this is no" in told
    inherited = {"plan": east["published"]["evenkeel_plan"], "require_plan": True}
    told = refusal(lab, lambda: apply(lab, True, cluster_label="no", approval=inherited))
    assert "has no plan for no" in told

    inherited["plan"] |= apply(lab, check=True, cluster_label="no")["published"]["evenkeel_plan"]
    assert apply(lab, cluster_label="no", approval=inherited)["changed"]


def test_a_check_still_answers_where_it_cannot_save(lab):
    Path("taken").touch()
    checked = apply(lab, check=True, output_dir="taken")
    assert checked["drift"]
    assert "The plan is not saved" in checked["warnings"][0]
    assert checked["published"]["evenkeel_plan"]
