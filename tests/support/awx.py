"""Run the shipped job templates as AWX does: through ansible-runner, each in a new directory."""

import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import ansible_runner
import jinja2
import yaml

from support.awx_variables import dump_extra_vars, survey_errors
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
WORKFLOWS = {
    one["name"].split()[1]: one for one in (OBJECTS["awx_workflow"], *OBJECTS["awx_plan_workflows"])
}


def survey_defaults(template):
    """AWX fills in only those that are valid answers."""
    survey = template.get("survey", [])
    defaults = ({question["variable"]: question["default"]} for question in survey)
    valid = [one for one in defaults if not survey_errors(survey, one, launch=False)]
    return {name: value for one in valid for name, value in one.items()}


def refusals(template, answers, launch=True):
    """Why AWX would refuse these answers: at a launch or in a schedule, or else in a node."""
    survey = template.get("survey", [])
    unasked = answers.keys() - {question["variable"] for question in survey}
    if template.get("ask_variables_on_launch"):
        unasked = ()
    return survey_errors(survey, answers, launch=launch) + [f"{n}: not asked" for n in unasked]


class Controller:
    def __init__(self, lab, directory, files):
        """`files` are the user's own in the project, such as policy.yml."""
        self.lab, self.directory, self.files = lab, directory, files
        self.inventory = "localhost ansible_connection=local\n"
        self.ids = itertools.count(1)
        self.jobs = {}  # of the last workflow, by node

    def launch(self, name, answers=None, meta=None, **options):
        """As through the API. `meta` are variables that AWX itself sets."""
        template = TEMPLATES[f"evenkeel {name}"]
        assert refusals(template, answers or {}) == []
        return self._run(template, (answers or {}) | (meta or {}), **options)

    def _run(self, template, given, nodes=False, job_type=None, **runner_options):
        job_id = next(self.ids)
        private = self.directory / f"job-{job_id}"
        shutil.copytree(AWX / "project", private / "project")
        for file, text in self.files.items():
            (private / "project" / file).write_text(text)
        (private / "hosts").write_text(self.inventory)
        own = {"evenkeel_policy_file": "policy.yml", **template.get("extra_vars", {})}
        variables = survey_defaults(template) | given | {"awx_job_id": job_id}
        (private / "env").mkdir()
        (private / "env" / "extravars").write_text(
            yaml.safe_dump({name: own[name] for name in own if name not in variables})
            + dump_extra_vars(variables)
        )
        flags = ["--check"] * ((job_type or template.get("job_type")) == "check")
        flags += ["--diff"] * template.get("diff_mode", False)
        run = ansible_runner.run(
            private_data_dir=str(private),
            playbook=template["playbook"],
            inventory=str(self.lab.inventory if nodes else private / "hosts"),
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

    def run_workflow(self, name, approve=lambda identifier: True, answers=None, **options):
        """Return whether it succeeded, which for AWX is whether its last node did."""
        workflow = WORKFLOWS[name]
        assert refusals(workflow, answers or {}) == []
        own = survey_defaults(workflow) | (answers or {}) | {"awx_workflow_job_id": next(self.ids)}
        by_identifier = {node["identifier"]: node for node in workflow["nodes"]}
        node, artifacts, self.jobs = workflow["nodes"][0], {}, {}
        while True:
            if "approval" in node:
                passed = approve(node["identifier"])
            else:
                given = node.get("extra_data", {}) | artifacts | own
                job = self._run(
                    TEMPLATES[node["job"]], given, job_type=node.get("job_type"), **options
                )
                self.jobs[node["identifier"]] = job
                artifacts |= job.artifacts
                passed = job.status == "successful"
            following = node.get("success" if passed else "failure")
            if not following:
                return passed
            (node,) = map(by_identifier.get, following)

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
