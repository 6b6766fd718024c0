"""What release 0.1.0 wrote opens whole. The samples are its own output: never edit them."""

import gzip
import json
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.module_utils._model import notes
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import (
    dump_snapshot,
    parse_snapshot,
)
from support.modules import run_module
from support.rollouts import configuration, roll, roll_back

SAMPLES = Path(__file__).parent / "0.1.0"
SNAPSHOT = json.loads(gzip.decompress((SAMPLES / "snapshot.json.gz").read_bytes()))


def sample(name):
    return json.loads((SAMPLES / name).read_text())


def lost(old, new, place=""):
    """The places of `old` that `new` lacks or has changed. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [p for key in old for p in lost(old[key], new.get(key), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [p for n, one in enumerate(old) for p in lost(one, new[n], f"{place}[{n}]")]
    return [] if old == new else [place]


def test_a_loss_is_seen():
    assert lost({"a": [{"b": 1}], "c": 2}, {"a": [{"b": 0}], "d": 2}) == [".a[0].b", ".c"]


def test_the_snapshot_loses_nothing_and_can_be_audited():
    assert lost(SNAPSHOT, json.loads(json.dumps(dump_snapshot(parse_snapshot(SNAPSHOT))))) == []
    assert audit(SNAPSHOT)["failover"].keys() == {"pve1", "pve2", "pve3"}


def test_the_exported_policy_changes_nothing_and_rebuilds_everything(start_lab):
    policy = (SAMPLES / "policy.yml").read_text()
    same = start_lab(SNAPSHOT, round_seconds=0)
    assert not run_module("ha_policy", same, policy=policy, prune=True)["changed"]
    empty = start_lab(SNAPSHOT | {"crs": {}, "resources": [], "rules": []}, stepped=True)
    run_module("ha_policy", empty, policy=policy)
    exported = [run_module("cluster_info", lab)["policy"] for lab in (same, empty)]
    assert exported[0] == exported[1]
    assert lost(yaml.safe_load(policy)["rules"], exported[1]["rules"]) == []


@pytest.mark.parametrize("form", ["file", "published"])
def test_a_rollout_goes_on_and_rolls_back_exactly(start_lab, tmp_path, form):
    saved = sample("rollout.json")
    state = saved["published"]["evenkeel_state"] if form == "published" else SAMPLES / "state.json"
    lab = start_lab(saved["after_step_5"], stepped=True)
    roll(lab, tmp_path, saved["policy"], steps="6", rollout_state=state)
    (kept,) = (json.loads(path.read_text()) for path in tmp_path.glob("*/state.json"))
    old = sample("state.json")
    assert lost({key: old[key] for key in ("id", "baseline")}, kept) == []
    assert [step["status"] for step in kept["steps"][:6]] == ["done"] * 6
    assert roll_back(lab, tmp_path, balancer_on=True)["exact"]
    before = parse_snapshot(saved["after_step_5"] | saved["before"])
    assert configuration(lab) == (before.crs, before.resources, before.rules)


def test_a_saved_rebalance_plan_is_carried_out(start_lab, tmp_path):
    lab = start_lab(sample("rebalance-cluster.json"), stepped=True)
    options = {"quiet_period": "0s", "plan_max_age": "99999d", "settle": 0, "output_dir": tmp_path}
    run_module("rebalance", lab, plan_file=SAMPLES / "rebalance-plan.json", **options)
    moved = {sid: one.node for sid, one in lab.cluster().guests.items() if one.node != "pve1"}
    assert moved == {move["sid"]: move["target"] for move in sample("rebalance-plan.json")["moves"]}
    assert len(moved) == 2


def kinds(base=notes.Entry):
    for kind in base.__subclasses__():
        yield from [kind] * ("KEY" in vars(kind))
        yield from kinds(kind)


def test_each_kind_of_note_keeps_every_field():
    text = (SAMPLES / "notes.txt").read_text()
    stored = notes.read_notes(text)
    by_key = {kind.KEY: kind for kind in kinds()}
    assert len(stored.entries) == 7
    for key, fields in stored.entries.items():
        assert lost(fields, asdict(stored.get(by_key[key])), key) == []
    assert notes.write_notes(text, stored) == text


def test_a_window_that_it_opened_is_closed(start_lab):
    lab = start_lab(sample("noted-clusters.json")["window"], round_seconds=0.05)
    assert lab.cluster().manager.disarmed
    run_module("maintenance_window", lab, state="closed", across_runs=True)
    assert (lab.cluster().manager.disarmed, lab.cluster().notes.entries) == (False, {})


def test_its_emergency_stop_holds_until_it_is_lifted(start_lab, tmp_path):
    lab = start_lab(sample("noted-clusters.json")["emergency stop"], stepped=True)
    options = {"policy": {"crs": {"auto_rebalance": True}}, "output_dir": tmp_path}
    run_module("policy_apply", lab, **options)
    assert not lab.cluster().crs.balancing
    assert "emergency-stop" in lab.cluster().notes.entries
    run_module("policy_apply", lab, balancer_on=True, **options)
    assert (lab.cluster().crs.balancing, lab.cluster().notes.entries) == (True, {})
