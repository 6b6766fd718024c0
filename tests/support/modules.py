"""Run our modules in this process, through the real AnsibleModule."""

import contextlib
import importlib
import io
import json
import os
import tempfile
from unittest import mock

import pytest
from ansible.module_utils import basic

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.runner import API_SPEC
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.session import Session

_SCRATCH = tempfile.TemporaryDirectory()


def run_module(name, lab, /, *, check=False, diff=False, fails=False, env=None, **params):
    """Return the result; `progress` holds what was said and `warnings` is a list of texts.

    `lab` may be None, and `fails=None` accepts either outcome. This is not for threads.
    """
    module = importlib.import_module(f"ansible_collections.evenkeel.pve.plugins.modules.{name}")
    arguments = {**(lab.options if lab else {}), **params}
    if "output_dir" in getattr(module, "SPEC", {}) and os.path.exists("galaxy.yml"):
        arguments.setdefault("output_dir", _SCRATCH.name)  # and not into the checkout
    arguments |= {"_ansible_check_mode": check, "_ansible_diff": diff}
    # Only what the test gives may name a cluster, whatever the developer's shell holds.
    blanked = {key: "" for key in os.environ if key.startswith("PROXMOX_")}
    output = io.StringIO()
    with (
        mock.patch.dict(os.environ, blanked | (env or {})),
        mock.patch.object(basic, "_ANSIBLE_ARGS", _encoded(arguments)),
        mock.patch.object(basic, "_ANSIBLE_PROFILE", "legacy", create=True),
        mock.patch.object(basic.AnsibleModule, "log"),
        # Once another test has imported Ansible's controller, warnings would go to its display.
        mock.patch.object(basic.AnsibleModule, "warn") as warn,
        contextlib.redirect_stdout(output),
        pytest.raises(SystemExit),
    ):
        module.main()
    result = json.loads(output.getvalue())
    result.pop("_ansible_new_secrets", None)  # from 2.22 on: for the controller to mask
    assert fails in (None, bool(result.get("failed"))), result
    warned = list(dict.fromkeys(call.args[0] for call in warn.call_args_list))
    return {"progress": [], **result, "warnings": warned}


def open_session(lab, check=False, **params):
    """A Session whose `said` and `warned` list what it told the user."""
    defaults = {option: spec.get("default") for option, spec in API_SPEC.items()}
    said, warned = [], []
    session = Session({**defaults, **lab.options, **params}, check, said.append, warned.append)
    session.said, session.warned = said, warned
    return session


def _encoded(arguments):
    return json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, default=os.fspath).encode()
