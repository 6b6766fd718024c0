"""Run ansible-playbook as a user would."""

import json
import os
import subprocess


def playbook_command(playbook, variables=None, arguments=()):
    return ["ansible-playbook", str(playbook), "-e", json.dumps(variables or {}), *arguments]


def playbook_environment(env=None):
    """Only what the test gives may name a cluster, whatever the developer's shell holds."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PROXMOX_")}
    return {**inherited, "ANSIBLE_NOCOLOR": "1", **(env or {})}


def run_playbook(playbook, directory, env=None, variables=None, arguments=(), fails=False):
    """Return the output, having checked the exit code."""
    run = subprocess.run(
        playbook_command(playbook, variables, arguments),
        cwd=directory,
        env=playbook_environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert bool(run.returncode) == fails, run.stdout
    return run.stdout
