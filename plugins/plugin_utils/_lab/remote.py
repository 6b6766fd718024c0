"""Talk to a running lab from another process, as the `lab` connection does."""

from __future__ import annotations

import ast
import json
import ssl
import time
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

_ARGUMENTS = "ANSIBLE_MODULE_ARGS"
_STOP_SECONDS = 30


def post(directory: Path, endpoint: str, **params: str) -> Any:
    """Raises OSError when the lab, or the node in it, does not answer."""
    try:
        env = json.loads((directory / "env.json").read_text())
    except FileNotFoundError:
        raise OSError(f"no lab is running in {directory}") from None
    token = "PVEAPIToken={PROXMOX_USER}!{PROXMOX_TOKEN_ID}={PROXMOX_TOKEN_SECRET}".format(**env)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(env["PROXMOX_CA_PATH"])
    address = env["PROXMOX_HOST"], int(env["PROXMOX_PORT"])
    with closing(HTTPSConnection(*address, timeout=120, context=context)) as connection:
        try:
            path, headers = f"/api2/json/lab/{endpoint}", {"Authorization": token}
            connection.request("POST", path, urlencode(params), headers)
            response = connection.getresponse()
            body = response.read()
        except HTTPException as error:
            raise OSError(f"the lab broke off its answer ({error!r})") from None
    if response.status != 200:
        raise OSError(f"{response.reason} {body.decode()}".strip())
    return json.loads(body)["data"]


def stop(directory: Path) -> bool:
    """End the lab that runs there. False when there is none."""
    try:
        post(directory, "stop")
    except OSError:
        return False
    deadline = time.monotonic() + _STOP_SECONDS
    while (directory / "env.json").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return True


def module_arguments(payload: bytes) -> dict[str, Any] | None:
    """Read a module's arguments out of the program that Ansible sends, without running it."""
    if _ARGUMENTS.encode() not in payload:
        return None
    for node in ast.walk(ast.parse(payload)):
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and text.startswith(f'{{"{_ARGUMENTS}"'):
            return dict(json.loads(text)[_ARGUMENTS])
    return None
