"""What one job publishes reaches the next whole, through AWX's format and Ansible's loader."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._policy.published import (
    decode,
    encode,
    loadable,
    read_published,
    without_templates,
)
from support import awkward, rollouts
from support.awx_variables import handed_over
from support.direct_lab import DirectLab
from support.modules import run_module
from support.rollouts import configuration, roll, roll_back

RELEASED = json.loads((Path(__file__).parent / "published-0.1.0.json").read_text())
FATAL = ["=", "<<", "2026-13-45"]  # unmarked, these stop Ansible from loading any variable
TEXTS = st.sampled_from([*awkward.NAMES, *awkward.COMMENTS, *FATAL, ""]) | st.text(
    "0189.:-_+exbno~{}% \n\u2060é", max_size=5
)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers() | st.floats(-1e20, 1e20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@example({"010": "10\n", "8": "{", "no": "{\u2060", "off": "\u2060"})
def test_any_data_comes_back_as_it_was(value):
    back = decode(handed_over({"it": encode(value)})["it"])
    # As JSON, in which 1, 1.0 and true differ.
    assert json.dumps(back, sort_keys=True) == json.dumps(value, sort_keys=True)
    assert decode(without_templates(value)) == value
    assert not any(start in json.dumps(encode([str(value)])) for start in ("{{", "{%", "{#"))


def test_ordinary_data_is_published_as_it_is():
    data = {"pve1": {"vm:100": "web-1", "version": "9.2.1", "moves": [1, 0.5, None, True]}}
    data["remedy"] = "accept: [{finding: no-fencing}]"
    assert encode(data) == data


@pytest.mark.parametrize("label", ["2026", "no", "010"])
def test_a_users_playbook_finds_its_cluster_and_plain_text_in_the_verdicts(tmp_path, label):
    with DirectLab(rollouts.cluster()) as lab:
        options = {"cluster_label": label, "output_dir": tmp_path}
        audited = run_module("cluster_audit", lab, tune=False, **options)["published"]
        rolled = roll(lab, tmp_path, steps="1", cluster_label=label)["published"]
    assert rolled["evenkeel_rollout"][label]["done"]
    assert audited["evenkeel_audit"][label]["findings"]
    assert "\u2060" not in json.dumps(audited, ensure_ascii=False)


@given(VALUES)
@example({text: text for text in FATAL})
def test_what_is_published_for_users_never_stops_the_next_job(value):
    arrived = json.dumps(handed_over({"it": loadable([value, str(value)])})["it"][1])
    assert not any(start in arrived for start in ("{{", "{%", "{#"))


def test_each_cluster_of_a_fleet_finds_its_own_document_however_it_is_pasted():
    labels = ["2026", "no", "off", "010", "8", "format", "="]
    fleet = {"it": encode({label: {"format": 1, "of": label} for label in labels})}
    for label in labels:
        for given_as in (handed_over(fleet)["it"], json.dumps(fleet), json.dumps(fleet["it"])):
            assert read_published(given_as, "it", label) == {"format": 1, "of": label}
    assert read_published(fleet, "it", "another") is None


@pytest.mark.parametrize("label", [None, "no"])
def test_a_rollout_and_its_rollback_need_only_what_was_handed_over(start_lab, tmp_path, label):
    lab = start_lab(awkward.cluster(comments=[*FATAL, *awkward.COMMENTS[:3]]), stepped=True)
    before, state = configuration(lab), None
    policy = {**awkward.POLICY, "resources": [{"guests": "all", "comment": "9.10"}]}
    for steps in ("1-2", "3"):
        options = {"steps": steps, "rollout_state": state, "cluster_label": label}
        published = roll(lab, tmp_path / steps, policy, **options)["published"]
        state = handed_over(published)["evenkeel_state"]
    assert configuration(lab) != before
    result = roll_back(lab, tmp_path / "back", rollout_state=state, cluster_label=label)
    assert (configuration(lab), result["exact"], result["warnings"]) == (before, True, [])


@pytest.mark.parametrize("label", [None, "no", "010"])
def test_the_state_of_0_1_0_opens_after_a_hand_over(start_lab, tmp_path, label):
    lab = start_lab({**awkward.cluster(), **RELEASED["after_step_3"]}, stepped=True)
    state = RELEASED["artifacts"]["evenkeel_state"]
    state = handed_over({"it": {label: state} if label else state})["it"]
    result = roll_back(lab, tmp_path, rollout_state=state, cluster_label=label)
    assert (result["exact"], result["warnings"]) == (True, [])
    assert configuration(lab) == configuration(start_lab(awkward.cluster()))


def test_a_retyped_comment_that_the_cluster_no_longer_has_is_named(start_lab, tmp_path):
    lab = start_lab({**awkward.cluster(), **RELEASED["after_step_3"]}, stepped=True)
    lab.put("/cluster/ha/resources/vm:101", comment="changed")
    retyped = json.dumps(RELEASED["artifacts"]).replace('"comment": "010"', '"comment": 8')
    (warning, *_others) = roll_back(lab, tmp_path, rollout_state=retyped)["warnings"]
    assert "vm:101 ('8')" in warning


@pytest.mark.parametrize("release", ["0.1.0", "this one"])
def test_a_recommended_plan_is_carried_out_after_a_hand_over(start_lab, tmp_path, release):
    lab = start_lab(awkward.cluster(), stepped=True)
    options = {"output_dir": tmp_path, "quiet_period": "0s", "plan_max_age": "99999d", "settle": 0}
    artifacts = RELEASED["artifacts"]
    if release != "0.1.0":
        artifacts = run_module("rebalance", lab, level="recommend", **options)["published"]
    run_module("rebalance", lab, plan=handed_over(artifacts)["rebalance_plan"], **options)
    moves = decode(artifacts)["rebalance_plan"]["010"]["moves"]
    places = {sid: guest.node for sid, guest in lab.cluster().guests.items() if guest.node != "on"}
    assert places == {move["sid"]: move["target"] for move in moves} != {}


def test_the_inventory_step_prints_each_warning_that_the_report_would_show(start_lab, tmp_path):
    result = roll(start_lab(rollouts.cluster(), stepped=True), tmp_path, steps="1-2")
    report = json.loads(Path(result["report_json"]).read_text())
    warnings = [one for one in report["assessment"]["findings"] if one["severity"] == "warning"]
    assert warnings
    assert {f"warning {one['id']}: {one['message']}" for one in warnings} <= {*result["progress"]}
