"""Every example in the manual runs against the demo lab, or is marked as one that cannot."""

import json
import re
import shutil
import subprocess
import textwrap
from dataclasses import dataclass

import pytest
import yaml

from support.collection import ROOT
from support.modules import run_module
from support.playbooks import playbook_environment, run_playbook

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
DEMO = ROOT / "playbooks" / "files"
KINDS = ("policy", "tasks", "play", "lab key", "shell", "real cluster", "output")
FENCE = re.compile(
    r"^(?:[ \t]*<!-- example: ([^>\n]*) -->\n)?[ \t]*(```+|~~~+)[^\n]*\n(.*?)^[ \t]*\2[ \t]*$",
    re.M | re.S,
)
OTHER_HOST = re.compile(r"PROXMOX_HOST=|api_host|example\.(com|org|net)|://")


@dataclass
class Example:
    place: str
    kind: str | None
    text: str


def examples_in(text, page):
    return [
        Example(f"{page}:{len(text[: m.start()].splitlines()) + 1}", m[1], textwrap.dedent(m[3]))
        for m in FENCE.finditer(text)
    ]


EXAMPLES = [one for page in PAGES for one in examples_in(page.read_text(), page.name)]


def of_kind(kind):
    return [one for one in EXAMPLES if one.kind == kind]


def each(kind):
    return pytest.mark.parametrize("example", of_kind(kind), ids=lambda one: one.place)


@pytest.fixture
def demo_lab(start_lab, tmp_path):
    """With policy.yml and inventory.yml in `tmp_path`, where the examples run."""

    def start(round_seconds=0):
        lab = start_lab(
            json.loads((DEMO / "demo-cluster.json").read_text()), round_seconds=round_seconds
        )
        shutil.copy(DEMO / "demo-policy.yml", tmp_path / "policy.yml")
        shutil.copy(lab.inventory, tmp_path / "inventory.yml")
        return lab

    return start


def for_the_lab(example):
    assert not OTHER_HOST.search(example.text), "it names another host: mark it `real cluster`"
    return example.text


def commands_in(text):
    """Where lines have a prompt, the others are output."""
    return "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", text, re.M)) or text


def test_prompts_and_output_are_not_run():
    assert commands_in("$ ls \\\n  -l\ntotal 0\n$ pwd\n") == "ls \\\n  -l\npwd\n"


def test_a_fence_is_found_with_or_without_its_marker():
    page = "<!-- example: shell -->\n```sh\nls\n```\n\n- item\n\n  ~~~\n  pwd\n  ~~~\n"
    assert examples_in(page, "p") == [
        Example("p:1", "shell", "ls\n"),
        Example("p:8", None, "pwd\n"),
    ]


def test_every_example_is_marked():
    assert [one.place for one in EXAMPLES if one.kind not in KINDS] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", FENCE.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
@each("policy")
def test_a_policy_can_be_planned(demo_lab, example):
    lab = demo_lab()
    run_module("policy_apply", lab, check=True, policy=example.text)
    assert lab.writes() == []


@pytest.mark.slow
def test_tasks_run_in_check_mode(demo_lab, tmp_path):
    """They write nothing, so they share a lab. Each play is named after its example."""
    lab = demo_lab(round_seconds=0.25)
    plays = [
        {"name": one.place, "hosts": "localhost", "gather_facts": False}
        | {"tasks": yaml.safe_load(for_the_lab(one))}
        for one in of_kind("tasks")
    ]
    (tmp_path / "example.yml").write_text(yaml.safe_dump(plays, sort_keys=False))
    run_playbook("example.yml", tmp_path, lab.env, arguments=["--check", "-i", "inventory.yml"])
    assert lab.writes() == []


@pytest.mark.slow
@each("shell")
def test_commands_succeed(demo_lab, tmp_path, example):
    lab = demo_lab(round_seconds=0.25)
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands_in(for_the_lab(example))],
        cwd=tmp_path,
        env=playbook_environment(lab.env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.slow
@each("play")
def test_a_play_runs_in_check_mode(demo_lab, tmp_path, example):
    lab = demo_lab()
    (tmp_path / "example.yml").write_text(for_the_lab(example))
    for name in re.findall(r"_tasks: (\S+)", example.text):
        (tmp_path / name).write_text("- ansible.builtin.ping:\n")
    # The demo's guests are outside HA, and would stop a rolling run.
    given = {"rolling_maintenance_remaining_guests": "shutdown"}
    run_playbook("example.yml", tmp_path, lab.env, given, ["--check", "-i", "inventory.yml"])
    assert lab.writes() == []


@each("lab key")
def test_a_lab_starts_with_those_keys(start_lab, example):
    keys = yaml.safe_load(example.text)
    lab = start_lab(json.loads((DEMO / "demo-cluster.json").read_text()) | keys)
    assert run_module("cluster_info", lab)["snapshot"]["name"] == keys["name"]
