"""Install the collection as a user would: outside the checkout, in a clean environment."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

from support.clusters import snapshot

ROOT = Path(__file__).resolve().parents[2]
OLDEST_CORE = "ansible-core==2.18.*"

pytestmark = pytest.mark.slow


class Machine:
    def __init__(self, home, *pins):
        self.home = home
        venv.create(home / "venv", symlinks=True)
        self.pip("install", "--quiet", "--no-compile", "-r", ROOT / "requirements.txt", *pins)

    def pip(self, *arguments):
        self.run(sys.executable, "-m", "pip", "--python", self.home / "venv/bin/python", *arguments)

    def run(self, *command, env=None, fails=False):
        ours = ("ANSIBLE_", "PROXMOX_", "EVENKEEL_", "PYTHON", "VIRTUAL_ENV")
        clean = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        clean["PATH"] = f"{self.home / 'venv/bin'}{os.pathsep}{os.defpath}"
        clean["ANSIBLE_HOME"] = str(self.home / "ansible")
        done = subprocess.run(
            command,
            cwd=self.home,
            env=clean | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def demo(self, *arguments, env=None):
        output = self.run("ansible-playbook", "evenkeel.pve.demo", *arguments, env=env)
        folder = self.home / "evenkeel-output/demo"
        assert f"The report is {folder / 'report.html'}" in output
        assert output.partition("TASK [Sum up]")[2].count("  passed  ") == 5
        assert output.count("skipping:") < 10
        report = json.loads((folder / "report.json").read_text())
        assert [step["status"] for step in report["rollout"]["steps"]] == ["done"] * 8
        assert [drill["status"] for drill in report["drills"]["steps"]] == ["done"] * 5
        # The lab's load drifts a little between the balancer's last look and ours.
        assert report["cluster"]["imbalance"] < report["cluster"]["threshold"] + 0.5


def test_from_the_tarball_on_the_oldest_ansible(tmp_path, start_lab):
    machine = Machine(tmp_path, OLDEST_CORE)
    machine.run("ansible-galaxy", "collection", "build", ROOT)
    (tarball,) = tmp_path.glob("evenkeel-pve-*.tar.gz")
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert "requirements.txt" in names
    assert not [name for name in names if name.startswith((".", "tests", "tools")) or "pyc" in name]
    machine.run("ansible-galaxy", "collection", "install", tarball)
    machine.demo()

    machine.pip("uninstall", "--yes", "proxmoxer")
    lab = start_lab(snapshot())
    output = machine.run("ansible-playbook", "evenkeel.pve.audit", env=lab.env, fails=True)
    assert "Failed to import the required Python library (proxmoxer)" in output


def test_from_git_with_localhost_in_the_inventory(tmp_path):
    machine = Machine(tmp_path)
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--message=Copy", "--no-gpg-sign"]):
        machine.run(*git, *command)
    machine.run("ansible-galaxy", "collection", "install", f"git+file://{source}")
    (tmp_path / "hosts").write_text("localhost\n")
    machine.demo("--inventory=hosts", env={"PYTHONPATH": str(ROOT / "tools" / "compile_cache")})
