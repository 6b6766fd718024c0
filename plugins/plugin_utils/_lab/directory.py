"""The files through which a running lab is found."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from .api.access import TOKEN_ID
from .certificates import ADDRESS
from .cluster.records import ROOT

REQUESTS = "requests.jsonl"
_GROUP = "evenkeel_nodes"
_TASKS = Path(__file__).resolve().parents[3] / "roles" / "lab" / "tasks"


def prepare(directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "env.json").unlink(missing_ok=True)
    return directory.resolve()


def publish(directory: Path, port: int, secret: str, details: Mapping[str, Any]) -> dict[str, str]:
    env = {
        "PROXMOX_HOST": ADDRESS,
        "PROXMOX_PORT": str(port),
        "PROXMOX_USER": ROOT,
        "PROXMOX_TOKEN_ID": TOKEN_ID,
        "PROXMOX_TOKEN_SECRET": secret,
        "PROXMOX_CA_PATH": str(directory / "ca.pem"),
        "PROXMOX_VALIDATE_CERTS": "true",
    }
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    _write(directory / "inventory.yml", yaml.safe_dump(_inventory(directory, details["hosts"])))
    _write(directory / "lab.json", json.dumps(details, indent=2))
    _write(directory / "env.sh", exports)
    _write(directory / "env.json", json.dumps(env, indent=2))
    return env


def _inventory(directory: Path, nodes: Mapping[str, str]) -> dict[str, Any]:
    connection = {
        "ansible_connection": "evenkeel.pve.lab",
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    everywhere = {
        "evenkeel_nodes": _GROUP,
        "evenkeel_lab_dir": str(directory),
        "drill_power_off_tasks": str(_TASKS / "power_off.yml"),
        "drill_power_on_tasks": str(_TASKS / "power_on.yml"),
    }
    group = {"hosts": {node: {"evenkeel_node_name": node} for node in nodes}, "vars": connection}
    return {"all": {"vars": everywhere, "children": {_GROUP: group}}}


def _write(path: Path, text: str) -> None:
    """Whole or not at all, since others wait for it; and private, since it may hold the secret."""
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    draft.replace(path)
