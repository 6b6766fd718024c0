"""What Ansible's tools read beside the code."""

import re

import yaml

from support.collection import ROOT

GALAXY = yaml.safe_load((ROOT / "galaxy.yml").read_text())


def requirements(name):
    return [line for line in (ROOT / name).read_text().splitlines() if line and line[0] != "#"]


def test_the_image_gets_our_libraries_within_our_constraints():
    own = yaml.safe_load((ROOT / "meta/execution-environment.yml").read_text())
    assert "proxmoxer>=2.3" in requirements(own["dependencies"]["python"])
    image = yaml.safe_load((ROOT / "awx/execution-environment.yml").read_text())
    assert image["dependencies"]["python"] == requirements("constraints.txt")


def test_every_tarball_that_is_named_is_of_this_version():
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("awx/*.yml")]
    text = "".join(path.read_text() for path in paths)
    assert set(re.findall(r"evenkeel-pve-([\d.]+)\.tar", text)) == {GALAXY["version"]}


def test_no_address_stands_in_for_a_repository():
    assert "example." not in str(GALAXY)
