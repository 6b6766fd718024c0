"""The data that is loaded into AWX, and the playbook that loads it."""

import ast
import json
import re
import subprocess

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from support.awx import AWX, OBJECTS, TEMPLATES, WORKFLOWS, refusals, survey_defaults
from support.collection import ROOT
from support.playbooks import run_playbook
from tools.other_collections import collection_path

NODES = [node for workflow in WORKFLOWS.values() for node in workflow["nodes"]]
LINKS = {"success_nodes", "failure_nodes"}
RELEASE_WITH_AWX = "12.3.0"  # holds awx.awx 24.6.1
RECORDER = """
import json, os
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.environ["CALLS"], "a") as calls:
            print(json.dumps([self._task.action.split(".")[-1], self._task.args]), file=calls)
        return {}
"""


def test_each_template_runs_a_playbook_of_ours_and_asks_for_variables_that_it_reads():
    sources = [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("roles/**/*.yml")]
    words = set(re.findall(r"\w+", " ".join(path.read_text() for path in sources)))
    for template in TEMPLATES.values():
        text = (AWX / "project" / template["playbook"]).read_text()
        name = yaml.safe_load(text)[0]["ansible.builtin.import_playbook"].split(".")[-1]
        assert (ROOT / "playbooks" / f"{name}.yml").exists()
        nodes = [node for node in NODES if node.get("job") == template["name"]]
        given = [{question["variable"] for question in template.get("survey", [])}]
        given += [template.get("extra_vars", {})]
        given += [node.get("extra_data", {}) for node in nodes]
        assert set().union(*given) <= words | set(re.findall(r"\w+", text))


def test_only_what_takes_nodes_out_of_service_or_needs_a_guest_refuses_a_launch_without_answers():
    everything = [*TEMPLATES.values(), *WORKFLOWS.values()]
    refused = {one["name"] for one in everything if refusals(one, {})}
    names = ("window", "upgrade", "upgrade with approval", "drain", "undrain", "explain")
    assert refused == {f"evenkeel {name}" for name in names}
    assert survey_defaults(TEMPLATES["evenkeel rollback"])["evenkeel_rollback"] == "balancer"
    assert survey_defaults(TEMPLATES["evenkeel rebalance"])["rebalance_level"] == "recommend"


def test_each_default_is_a_valid_answer():
    for template in (*TEMPLATES.values(), *WORKFLOWS.values()):
        defaults = {one["variable"] for one in template.get("survey", []) if one["default"] != ""}
        assert defaults <= survey_defaults(template).keys()


def test_awx_accepts_the_answers_of_each_node_and_schedule():
    for node in (node for node in NODES if "job" in node):
        template = TEMPLATES[node["job"]]
        assert refusals(template, node.get("extra_data", {}), launch=False) == []
        assert "job_type" not in node or "job_type" not in template  # else it does not prompt
    for schedule in OBJECTS["awx_schedules"]:
        assert refusals(TEMPLATES[schedule["job"]], schedule.get("extra_data", {})) == []


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflows_answers_hide_no_artifact_and_no_nodes_variable(name):
    of_nodes = {key for node in WORKFLOWS[name]["nodes"] for key in node.get("extra_data", {})}
    hidden = survey_defaults(WORKFLOWS[name]).keys()
    assert not hidden & {"evenkeel_state", "evenkeel_plan", *of_nodes}


@pytest.mark.parametrize("name", WORKFLOWS)
def test_every_job_after_the_first_is_bound_to_its_plan(name):
    nodes = [node for node in WORKFLOWS[name]["nodes"] if node.get("job") == f"evenkeel {name}"]
    first, *later = (node.get("extra_data", {}).get("evenkeel_require_plan") for node in nodes)
    assert (first, set(later)) == (None, {"true"})


def test_every_path_of_the_rollout_ends_in_recover():
    for node in WORKFLOWS["rollout"]["nodes"]:
        is_end = node.get("job") == "evenkeel recover"
        assert bool(node.get("success")) == bool(node.get("failure")) == (not is_end)


@pytest.mark.slow
def test_ansible_builder_accepts_the_execution_environment(tmp_path):
    version = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
    tarball = f"evenkeel-pve-{version}.tar.gz"
    (tmp_path / tarball).touch()
    definition = (AWX / "execution-environment.yml").read_text()
    (tmp_path / "execution-environment.yml").write_text(definition)
    subprocess.run(["ansible-builder", "create"], cwd=tmp_path, check=True)
    build = tmp_path / "context" / "_build"
    (collection,) = yaml.safe_load((build / "requirements.yml").read_text())["collections"]
    assert (build / collection["name"]).exists()


def validator(module):
    """From the module's own source: the assignments with which its main() begins."""
    path = collection_path("awx.awx", RELEASE_WITH_AWX) / "ansible_collections/awx/awx"
    tree = ast.parse((path / "plugins" / "modules" / f"{module}.py").read_text())
    main = next(node for node in tree.body if getattr(node, "name", "") == "main")
    wanted, names = ("KIND_CHOICES", "argument_spec", "mutually_exclusive", "required_if"), {}
    for node in (*tree.body, *main.body):
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") in wanted:
            exec(ast.unparse(node), names)
    return ArgumentSpecValidator(**{key: names[key] for key in wanted[1:] if key in names})


@pytest.mark.slow
def test_the_loading_playbook_meets_the_argument_specs_of_awx_awx(tmp_path):
    modules = set(re.findall(r"awx\.awx\.(\w+):", (AWX / "load.yml").read_text()))
    for folder, text in (("action", RECORDER), ("modules", "")):
        plugins = tmp_path / "ansible_collections" / "awx" / "awx" / "plugins" / folder
        plugins.mkdir(parents=True)
        for module in modules:
            (plugins / f"{module}.py").write_text(text)
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "CALLS": str(tmp_path / "calls")}
    variables = {"awx_image": "image", "awx_project": "project", "awx_inventory": "inventory"}
    run_playbook(AWX / "load.yml", tmp_path, env, variables | {"awx_machine_credential": "root"})

    calls = [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
    assert {module for module, _arguments in calls} == modules
    assert validator("schedule").validate({"name": "x", "rule": "x"}).error_messages
    made = {}
    for module, arguments in calls:
        assert validator(module).validate(arguments).error_messages == []
        needed = [name for link in LINKS for name in arguments.get(link, [])]
        assert {*needed, arguments.get("unified_job_template")} <= {None, *made}
        # The module would set these links on the approval's template too, which has none.
        assert not ("approval_node" in arguments and arguments.keys() & LINKS)
        made[arguments.get("identifier") or arguments["name"]] = arguments
    assert made["Proxmox VE API token"]["injectors"] == OBJECTS["awx_credential_type"]["injectors"]
    assert made["evenkeel upgrade"]["credentials"] == ["Proxmox VE", "root"]
    assert made["evenkeel audit"]["credentials"] == ["Proxmox VE"]
