"""The action plugin and the modules, as ansible-playbook runs them."""

import fcntl
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.clusters import enrolled, snapshot, vm
from support.playbooks import playbook_command, playbook_environment, run_playbook

pytestmark = pytest.mark.playbook


def write_play(directory, tasks, hosts="localhost", inventory=None):
    play = {"hosts": hosts, "gather_facts": False, "tasks": tasks}
    (directory / "play.yml").write_text(json.dumps([play]))
    (directory / "hosts.yml").write_text(json.dumps(inventory or {}))
    return "play.yml"


def test_ten_forks_add_to_one_rule(start_lab, tmp_path):
    guests = [vm(100 + n, "pve1", name=f"web-{n}") for n in range(10)]
    lab = start_lab(snapshot(guests, resources=enrolled(guests)))
    rule = {"name": "web", "type": "node-affinity", "nodes": ["pve1", "pve2"], "members": "add"}
    task = {
        "evenkeel.pve.ha_rule": {**rule, "resources": "{{ inventory_hostname }}"},
        "delegate_to": "localhost",
    }
    inventory = {"web": {"hosts": {guest["name"]: None for guest in guests}}}
    play = write_play(tmp_path, [task], "web", inventory)
    output = run_playbook(play, tmp_path, lab.env, arguments=["-i", "hosts.yml", "-f", "10"])
    assert len(lab.cluster().rules["web"].resources) == 10
    assert output.count("changed=1") == 10


def test_a_listed_localhost_works_and_verbose_output_holds_no_secret(lab, tmp_path):
    inventory = {"all": {"hosts": {"localhost": {"ansible_connection": "local"}}}}
    task = {"evenkeel.pve.crs": {"mode": "static"}, "environment": {"PROXMOX_TIMEOUT": "30"}}
    play = write_play(tmp_path, [task], inventory=inventory)
    pasted = "{PROXMOX_TOKEN_ID}={PROXMOX_TOKEN_SECRET}".format(**lab.env)
    env = {**lab.env, "PROXMOX_TOKEN_ID": pasted, "PROXMOX_TOKEN_SECRET": ""}
    env["ANSIBLE_INJECT_INVOCATION"] = "true"
    output = run_playbook(play, tmp_path, env, arguments=["-i", "hosts.yml", "-vvv", "--diff"])
    assert lab.cluster().crs.mode == "static"
    assert '"api_timeout": "30"' in output
    assert '+        "ha": "static"' in output
    assert lab.env["PROXMOX_TOKEN_SECRET"] not in output


def test_the_shells_cluster_never_stands_in_for_a_host_of_the_fleet(lab, tmp_path):
    task = {"evenkeel.pve.crs": {"mode": "static"}, "delegate_to": "localhost"}
    play = write_play(tmp_path, [task], "all", {"evenkeel_clusters": {"hosts": {"east": None}}})
    output = run_playbook(play, tmp_path, lab.env, arguments=["-i", "hosts.yml"], fails=True)
    assert "evenkeel_api" in output
    assert not lab.requests()


def test_a_missing_library_gets_the_usual_message(lab, tmp_path):
    (tmp_path / "proxmoxer.py").write_text("raise ModuleNotFoundError(name='proxmoxer')")
    task = {"evenkeel.pve.cluster_info": {}, "environment": {"PYTHONPATH": str(tmp_path)}}
    output = run_playbook(write_play(tmp_path, [task]), tmp_path, lab.env, fails=True)
    assert "Failed to import the required Python library (proxmoxer)" in output


def test_progress_shows_live_and_a_killed_playbook_ends_its_module(lab, tmp_path):
    # The module's interpreter holds a lock for as long as it lives.
    alive, python = tmp_path / "alive", tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport fcntl, os, sys\n"
        f"held = os.open({str(alive)!r}, os.O_CREAT | os.O_RDWR)\n"
        "os.set_inheritable(held, True)\nfcntl.flock(held, fcntl.LOCK_EX)\n"
        "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
    )
    python.chmod(0o755)
    play = write_play(tmp_path, [{"evenkeel.pve.ha_wait": {"drained": "pve1", "timeout": 3000}}])
    with subprocess.Popen(
        playbook_command(play, {"ansible_python_interpreter": str(python)}),
        cwd=tmp_path,
        env=playbook_environment(lab.env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as playbook:
        line = next(line for line in playbook.stdout if "Waiting for" in line)
        playbook.kill()
    assert line.strip().endswith("pve1 is not in maintenance")
    with Path(alive).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # hangs, until the test's timeout, if the module lives on
