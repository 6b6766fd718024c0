# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The connection to the lab's nodes."""

from __future__ import annotations

DOCUMENTATION = r"""
name: lab
short_description: Reach a node of the simulated lab, executing nothing
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Passes each command and module to a running lab, which records it and answers as its node would.
  - Nothing is executed or copied, on this machine or any other.
  - It answers C(ha-manager status), and C(ha-manager crm-command) with
    C(node-maintenance enable|disable NODE), C(disarm-ha MODE) or C(arm-ha).
  - It answers C(hostname), C(pveversion), C(pvecm status), C(uname -r),
    C(proxmox-boot-tool kernel list|pin|unpin), C(whoami), C(echo), C(false) and C(exit).
  - It answers C(cat) and C(test -e) of C(/etc/hostname), C(/etc/pve/.members), C(/etc/pve/.vmlist),
    C(/proc/sys/kernel/random/boot_id), C(/proc/uptime) and C(/run/reboot-required).
  - It answers C(apt-get update), C(dpkg --audit), C(systemd-run) and C(apt-get dist-upgrade), also
    with C(-s). The upgrade brings a new kernel.
  - It answers C(reboot), C(poweroff), C(shutdown), C(systemctl reboot), C(ceph health),
    C(ceph osd set|unset FLAG) and C(ceph osd ok-to-stop).
  - It answers the modules C(command), C(shell), C(raw), C(apt), C(reboot), C(setup), C(ping),
    C(stat), C(slurp) and C(find).
  - Any other command succeeds without output, and any other module reports a change.
  - A node that is down in the lab is unreachable.
  - The lab's C(inventory.yml) and the role P(evenkeel.pve.lab#role) set this connection up.
options:
  lab_dir:
    description: The lab's directory, which holds C(env.json).
    type: path
    required: true
    vars:
      - name: evenkeel_lab_dir
  node:
    description: The name of the node in the lab.
    type: str
    vars:
      - name: inventory_hostname
      - name: evenkeel_node_name
"""

EXAMPLES = r"""
evenkeel_nodes:
  hosts:
    pve1:
  vars:
    ansible_connection: evenkeel.pve.lab
    ansible_python_interpreter: /usr/bin/python3
    evenkeel_lab_dir: /tmp/lab
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase

from ..plugin_utils._lab.remote import module_arguments, post

# What Ansible runs to prepare a node for a module, and the answer that it needs.
_HOUSEKEEPING = {
    re.compile(r"echo (~\w*|\$?PWD) && sleep 0|^\S+ -c '?pwd"): "/root\n",
    re.compile(r"echo FOUND.*echo ENDFOUND", re.S): "FOUND\n/usr/bin/python3\nENDFOUND\n",
    re.compile(r"echo (ansible-tmp-[\w.-]+)="): r"\1=/root/.ansible/tmp/\1\n",
    re.compile(r"(chmod|chown|setfacl|rm -f -r) .*/ansible-tmp-"): "",
}


class Connection(ConnectionBase):
    transport = "evenkeel.pve.lab"
    has_pipelining = True
    always_pipeline_modules = True
    has_native_async = True

    def _connect(self) -> Connection:
        self._connected = True
        return self

    def set_become_plugin(self, plugin: object) -> None:
        """Everyone is root in the lab, so commands stay as they were written."""

    def exec_command(
        self, cmd: str, in_data: bytes | None = None, sudoable: bool = True
    ) -> tuple[int, bytes, bytes]:
        if in_data and (arguments := module_arguments(in_data)):
            name = arguments["_ansible_module_name"]
            result = self._ask("module", module=name, arguments=json.dumps(arguments))
            return 0, json.dumps(result).encode(), b""
        for pattern, answer in _HOUSEKEEPING.items():
            if match := pattern.search(cmd):
                return 0, match.expand(answer).encode(), b""
        outcome = self._ask("shell", command=cmd)
        return outcome["rc"], outcome["stdout"].encode(), outcome["stderr"].encode()

    def put_file(self, in_path: str, out_path: str) -> None:
        """The lab keeps no files."""

    def fetch_file(self, in_path: str, out_path: str) -> None:
        """The lab has no files; an empty one stands in."""
        Path(out_path).parent.mkdir(parents=True, exist_ok=True)
        Path(out_path).touch()

    def reset(self) -> None:
        """There is no session to start again."""

    def close(self) -> None:
        self._connected = False

    def _ask(self, endpoint: str, **params: str) -> Any:
        option: Callable[[str], str] = self.get_option
        directory, node = Path(option("lab_dir")), option("node")
        try:
            return post(directory, endpoint, node=node, **params)
        except OSError as error:
            raise AnsibleConnectionFailure(f"Cannot reach {node} in the lab: {error}") from None
