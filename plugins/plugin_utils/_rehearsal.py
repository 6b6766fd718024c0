"""Run the rollout on a lab made from a snapshot.

It runs as an ansible-playbook of its own. Extra variables beat all others, so within the
caller's run nothing could keep a real address, power task or baseline out of it.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..module_utils._model.errors import RefusedError
from ..module_utils._policy.mapping import as_mapping
from ..module_utils._policy.parse import draft_policy, parse_policy
from ..module_utils._policy.values import keyword
from ._lab.server import Server

# The only variables of the caller that reach the rehearsal. None names a machine or a file.
SETTINGS = (
    *("evenkeel_steps", "evenkeel_drills", "evenkeel_balancer_on", "evenkeel_allow_restarts"),
    *("evenkeel_max_moves", "evenkeel_tune", "evenkeel_upgrade", "evenkeel_timeout"),
    *("drill_live", "drill_node", "drill_accept_outage"),
)
_ADDRESS_KEYS = ("url", "http", "port", "host", "tcp")


def rehearse(
    snapshot: Mapping[str, Any],
    policy: object,
    settings: Mapping[str, object],
    directory: Path,
    say: Callable[[str], None],
    *,
    round_seconds: float,
    check_mode: bool,
) -> bool:
    """Whether the rollout succeeded."""
    parse_policy(policy)
    name = f"{snapshot.get('name') or 'cluster'}-rehearsal"
    staged = {"lab": {"load": [{"cycle": "recorded"}]}, **snapshot, "name": name}
    # Through JSON, since Ansible's own kinds of string are not plain data.
    lab = Server(json.loads(json.dumps(staged)), directory / "lab", round_seconds)
    try:
        own = {
            "evenkeel_policy_file": str(directory / "policy.json"),
            "evenkeel_output_dir": str(directory),
            "evenkeel_wait": True,
        }
        files = {
            "snapshot.json": staged,
            "policy.json": probing(policy, lab.details["probe_url"]),
            "variables.json": {**settings, **own},
        }
        for file, content in files.items():
            (directory / file).write_text(json.dumps(content))
        return _run_rollout(directory, lab.env, say, ["--check"] if check_mode else [])
    finally:
        lab.stop()


def probing(policy: object, url: str) -> dict[str, object]:
    """The policy, with every probe asking this URL instead."""
    changed = dict(as_mapping(policy))
    for key, value in changed.items():
        if draft_policy({key: value}).probes:
            entries: Any = value if isinstance(value, list) else [value]
            changed[key] = [
                {**{k: v for k, v in entry.items() if keyword(k) not in _ADDRESS_KEYS}, "url": url}
                for entry in entries
            ]
    if any(probe.url != url for probe in parse_policy(changed).probes):
        raise RefusedError("Cannot point the policy's probes at the lab. Rehearse without them.")
    return changed


def _run_rollout(
    directory: Path, lab_env: Mapping[str, str], say: Callable[[str], None], flags: list[str]
) -> bool:
    environment = {
        **{key: value for key, value in os.environ.items() if not key.startswith("PROXMOX_")},
        **lab_env,
        "ANSIBLE_COLLECTIONS_PATH": str(Path(__file__).parents[5]),
        "ANSIBLE_STDOUT_CALLBACK": "default",
        "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false",
        "ANSIBLE_NOCOLOR": "true",
        "no_proxy": "*",
    }
    command = [sys.executable, "-m", "ansible", "playbook", "evenkeel.pve.rollout", *flags]
    with subprocess.Popen(
        [*command, "-i", "lab/inventory.yml", "-e", "@variables.json"],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as rollout:
        for line in rollout.stdout or ():
            say(line.rstrip())
    return rollout.returncode == 0
