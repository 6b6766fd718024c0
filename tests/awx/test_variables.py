"""Every option and variable takes what a survey sends. The names come from the specs and plays."""

import json
import re

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.environment import (
    RUN_VARIABLES,
)
from support.awx_variables import dump_extra_vars
from support.clusters import enrolled, snapshot, vm
from support.collection import ROOT
from support.direct_lab import DirectLab
from support.modules import run_module
from support.playbooks import run_playbook
from support.rollouts import roll

GUESTS = [vm(100, "pve1", name="web"), vm(101, "pve2", name="db")]
CLUSTER = snapshot(GUESTS, resources=enrolled(GUESTS))
POLICY = {"crs": {"mode": "dynamic", "auto_rebalance": True}, "resources": [{"guests": "all"}]}
DURATION = re.compile(r"(timeout|_age|_period|_lifetime|look_back|probe_limit|settle)$")
BLANKS = (None, "", " \n")

MODULES = yaml.safe_load((ROOT / "meta" / "runtime.yml").read_text())["action_groups"]["api"]
# For the required options that have no choices, and for those without which a module refuses.
REQUIRED = {"policy": POLICY, "guest": "web", "node": "pve2", "nodes": "pve2"}
NEEDED = {
    "crs_observe": {"since": "10m"},
    "drain_step": {"nodes": "pve2"},
    "ha_resource": {"guests": "web"},
    "ha_rule": {"name": "near", "resources": "web", "nodes": "pve1"},
    "maintenance_window": {"resource_mode": "freeze"},
    "place": {"guests": {"memory": "1G"}},
    "rollout_rollback": {"to": "balancer"},
    "rollout_step": {"policy": POLICY, "step": 1},
}


def as_text(value):
    """As somebody types a default into a survey."""
    return ",\n".join(value) if isinstance(value, list) else f" {value} "


@pytest.mark.parametrize("name", MODULES)
def test_a_module_takes_blanks_and_text_for_every_option(docs, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = docs["module"][name]["doc"]["options"]
    required = {key: one for key, one in options.items() if one.get("required")}
    given = {key: (one.get("choices") or [REQUIRED.get(key)])[0] for key, one in required.items()}

    def outcome(answers):
        with DirectLab(CLUSTER) as lab:
            arguments = answers | given | NEEDED.get(name, {}) | lab.options
            result = run_module(name, None, check=True, fails=None, **arguments)
        return result.get("msg"), result["changed"], result.get("writes")

    usual = outcome({})
    assert "Unexpected" not in str(usual)
    for blank in BLANKS:
        assert outcome(dict.fromkeys(options, blank)) == usual
    texts = {key: as_text(one["default"]) for key, one in options.items() if "default" in one}
    assert outcome(texts) == usual
    assert outcome(dict.fromkeys(filter(DURATION.search, options), "2h"))[0] == usual[0]


def test_a_list_of_choices_takes_one_on_each_line():
    with DirectLab(CLUSTER) as lab:
        typed = run_module("cluster_info", lab, gather="details,\r\n history\n")
        assert typed == run_module("cluster_info", lab, gather=["details", "history"])


def role_options():
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        for entry in yaml.safe_load(path.read_text())["argument_specs"].values():
            yield from entry.get("options", {}).items()


def test_no_roles_spec_refuses_an_answer_before_the_module_has_read_it():
    """Ansible converts nothing for a role, and each other type refuses None or a blank."""
    strict = [name for name, one in role_options() if one["type"] != "raw" or "choices" in one]
    assert strict == []


def test_rolling_maintenance_reads_its_public_options_in_one_place():
    """Its callers set the private names, which no extra variable outranks."""
    public = [name for name, _one in role_options() if name.startswith("rolling_maintenance_")]
    paths = [*ROOT.glob("roles/*/tasks/*.yml"), *ROOT.glob("playbooks/*.yml")]
    words = set(re.findall(r"\w+", " ".join(path.read_text() for path in paths)))
    assert public
    assert words.isdisjoint(public)


def variables():
    """Those that the roles specify, and those that a play reads if they are there."""
    paths = [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("roles/*/*/*.yml")]
    text = " ".join(path.read_text() for path in paths)
    read = re.findall(r"(?<![.\w])([a-z]+_\w+) \| default\(", text)
    read += re.findall(r"\w+", " ".join(re.findall(r"pve\.option'((?:, '\w+')+)", text)))
    public = {name for name in read if not re.search("^ansible_|^__|_result$|lab_dir", name)}
    return {*public, *RUN_VARIABLES, *dict(role_options())}


def in_words(output):
    """What the modules said, without figures that come from the lab's clock."""
    return re.sub(r"\w*\d\w*", "N", "\n".join(re.findall(r"^  \S.*", output, re.M)))


@pytest.mark.slow
def test_every_playbook_takes_blanks_and_text_for_every_variable(start_lab, tmp_path):
    lab = start_lab(CLUSTER)
    roll(lab, tmp_path / "evenkeel-output", POLICY, steps="1-2")  # a baseline for the rollback
    (tmp_path / "work.yml").write_text("- ansible.builtin.command: work")
    needed = {
        "evenkeel_policy": json.dumps(POLICY),
        "drain_nodes": "pve2",
        "explain_guest": "100",
        "maintenance_window_tasks": "work.yml",
        "maintenance_window_resource_mode": "freeze",
    }
    # The demo and the rehearsal run the rollout's playbook once more.
    names = sorted({path.stem for path in ROOT.glob("playbooks/*.yml")} - {"demo", "rehearse"})
    plays = [{"import_playbook": f"evenkeel.pve.{name}"} for name in names]
    (tmp_path / "site.yml").write_text(json.dumps(plays))

    def run(answers):
        (tmp_path / "extravars").write_text(dump_extra_vars(answers | needed))
        arguments = ["--check", "-i", str(lab.inventory), "-e", "@extravars"]
        return in_words(run_playbook("site.yml", tmp_path, lab.env, arguments=arguments))

    assert {"evenkeel_nodes", "evenkeel_serial", "guard_failures", "drill_live"} < variables()
    defaults = {name: as_text(one["default"]) for name, one in role_options() if "default" in one}
    usual = run(defaults | {"upgrade_package_timeout": "2h", "evenkeel_serial": "50%"})
    assert run(dict.fromkeys(variables(), "")) == usual
    assert run(dict.fromkeys(variables(), " ") | {"evenkeel_api": None}) == usual
    assert not lab.writes()


@pytest.mark.playbook
def test_a_rollout_reads_drill_live(start_lab, tmp_path):
    given = {"evenkeel_policy": POLICY, "drill_live": "node_loss", "evenkeel_drills": None}
    lab = start_lab(CLUSTER)
    output = run_playbook("evenkeel.pve.rollout", tmp_path, lab.env, given, fails=True)
    assert "A live node loss needs its node named" in output
    assert not lab.writes()
