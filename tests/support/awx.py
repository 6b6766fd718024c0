"""Run the shipped job templates as AWX does: through ansible-runner, each in a new directory."""

import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import ansible_runner
import jinja2
import yaml

from support.collection import ROOT
from support.playbooks import playbook_environment

AWX = ROOT / "awx"


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!unsafe", _Loader.construct_yaml_str)
OBJECTS = {
    name: value
    for path in (AWX / "objects").glob("*.yml")
    for name, value in yaml.load(path.read_text(), _Loader).items()
}
TEMPLATES = {template["name"]: template for template in OBJECTS["awx_job_templates"]}
WORKFLOW = OBJECTS["awx_workflow"]
NODES = {node["identifier"]: node for node in WORKFLOW["nodes"]}


def survey_defaults(template):
    return {question["variable"]: question["default"] for question in template.get("survey", [])}


class Controller:
    def __init__(self, lab, directory, files):
        """`files` are the user's own in the project, such as policy.yml."""
        self.lab, self.directory, self.files = lab, directory, files
        self.ids = itertools.count(1)
        self.jobs = {}  # of the last workflow, by node

    def launch(self, name, answers=None, nodes=False, **runner_options):
        template, job_id = TEMPLATES[f"evenkeel {name.removeprefix('evenkeel ')}"], next(self.ids)
        private = self.directory / f"job-{job_id}"
        shutil.copytree(AWX / "project", private / "project")
        for file, text in self.files.items():
            (private / "project" / file).write_text(text)
        (private / "hosts").write_text("localhost ansible_connection=local\n")
        variables = {"evenkeel_policy_file": "policy.yml", **template.get("extra_vars", {})}
        variables |= survey_defaults(template) | (answers or {}) | {"awx_job_id": job_id}
        flags = ["--check"] * (template.get("job_type") == "check")
        flags += ["--diff"] * template.get("diff_mode", False)
        run = ansible_runner.run(
            private_data_dir=str(private),
            playbook=template["playbook"],
            inventory=str(self.lab.inventory if nodes else private / "hosts"),
            extravars=variables,
            envvars=playbook_environment(self._injected(private)),
            cmdline=" ".join(flags) or None,
            quiet=True,
            **runner_options,
        )
        stats = [e["event_data"] for e in run.events if e["event"] == "playbook_on_stats"]
        with run.stdout as stdout:
            job = SimpleNamespace(status=run.status, output=stdout.read())
        job.artifacts = stats[0]["artifact_data"] if stats else {}
        assert self.lab.options["api_token_secret"] not in job.output + str(job.artifacts)
        shutil.rmtree(private)
        return job

    def run_workflow(self, approve=lambda identifier: True, answers=None):
        """Return whether it succeeded, which for AWX is whether its last node did."""
        own = survey_defaults(WORKFLOW) | (answers or {}) | {"awx_workflow_job_id": next(self.ids)}
        node, artifacts, self.jobs = WORKFLOW["nodes"][0], {}, {}
        while True:
            if "approval" in node:
                passed = approve(node["identifier"])
            else:
                job = self.launch(node["job"], node.get("extra_data", {}) | artifacts | own)
                self.jobs[node["identifier"]] = job
                artifacts |= job.artifacts
                passed = job.status == "successful"
            following = node.get("success" if passed else "failure")
            if not following:
                return passed
            (node,) = map(NODES.get, following)

    def _injected(self, private):
        options = self.lab.options
        fields = {
            "host": "{api_host}:{api_port}".format(**options),
            "user": options["api_user"],
            "token_id": options["api_token_id"],
            "token_secret": options["api_token_secret"],
            "ca": Path(options["ca_path"]).read_text(),
            "tower": SimpleNamespace(filename=private / "credential"),
        }
        injectors = OBJECTS["awx_credential_type"]["injectors"]
        fields["tower"].filename.write_text(_rendered(injectors["file"]["template"], fields))
        return {name: _rendered(text, fields) for name, text in injectors["env"].items()}


def _rendered(template, fields):
    return jinja2.Template(template).render(fields)
