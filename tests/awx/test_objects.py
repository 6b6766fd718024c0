"""The data that is loaded into AWX, and the playbook that loads it."""

import ast
import json
import re
import subprocess

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from support.awx import AWX, NODES, OBJECTS, TEMPLATES, WORKFLOW, survey_defaults
from support.collection import ROOT
from support.playbooks import run_playbook
from tools.other_collections import collection_path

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
        nodes = [node for node in NODES.values() if node.get("job") == template["name"]]
        given = [survey_defaults(template), template.get("extra_vars", {})]
        given += [node.get("extra_data", {}) for node in nodes]
        assert set().union(*given) <= words | set(re.findall(r"\w+", text))
        assert template.get("ask_variables_on_launch") or not nodes


def test_survey_defaults_are_among_their_choices():
    for template in (*TEMPLATES.values(), WORKFLOW):
        for question in template.get("survey", []):
            assert question["default"] in ["", *question.get("choices", [question["default"]])]


def test_the_workflows_answers_hide_no_artifact_and_no_nodes_variable():
    of_nodes = {name for node in NODES.values() for name in node.get("extra_data", {})}
    assert not survey_defaults(WORKFLOW).keys() & {"evenkeel_state", *of_nodes}


def test_every_path_of_the_workflow_ends_in_recover():
    for node in NODES.values():
        is_end = node.get("job") == "evenkeel recover"
        assert bool(node.get("success")) == bool(node.get("failure")) == (not is_end)


def test_a_schedule_sets_only_what_its_survey_allows():
    for schedule in OBJECTS["awx_schedules"]:
        assert set(schedule.get("extra_data", {})) <= set(
            survey_defaults(TEMPLATES[schedule["job"]])
        )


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
        needed = [*arguments.get("success_nodes", []), *arguments.get("failure_nodes", [])]
        assert {*needed, arguments.get("unified_job_template")} <= {None, *made}
        made[arguments.get("identifier") or arguments["name"]] = arguments
    assert made["Proxmox VE API token"]["injectors"] == OBJECTS["awx_credential_type"]["injectors"]
    assert made["evenkeel upgrade"]["credentials"] == ["Proxmox VE", "root"]
    assert made["evenkeel audit"]["credentials"] == ["Proxmox VE"]
