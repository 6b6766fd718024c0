"""The commands that install a node's upgrade, and how they went.

apt runs as a systemd service: an upgrade may restart the network or sshd, and a dpkg that dies with
its session leaves packages half configured.
"""

from __future__ import annotations

import re

from .._model.errors import EvenkeelError, RefusedError
from .._model.phrases import listing
from .node_commands import SIMULATE_UPGRADE, Answers

UNIT = "evenkeel-upgrade"
# Proxmox supports only dist-upgrade: a plain upgrade holds back packages that others need.
_UPGRADE = (
    "apt-get --yes -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confdef"
    " -o Dpkg::Options::=--force-confold dist-upgrade"
)
# An earlier run's unit is cleared away, unless it still runs. `timeout` ends only the waiting.
START = (
    f"systemctl reset-failed {UNIT}; systemctl is-active --quiet {UNIT} && systemctl stop {UNIT};"
    f" timeout 60 systemd-run --unit={UNIT} --service-type=oneshot --remain-after-exit"
    f" --setenv=DEBIAN_FRONTEND=noninteractive {_UPGRADE}"
)
STATUS = f"systemctl show --no-pager --property=ActiveState,ExecMainStatus {UNIT}"
LOG = f"journalctl --no-pager --output=cat --lines=20 --unit={UNIT}"
AUDIT = "LC_ALL=C dpkg --audit"
CHECKS = (STATUS, LOG, AUDIT, SIMULATE_UPGRADE)


def check_packages_whole(answers: Answers, node: str) -> None:
    """dpkg's exit status does not tell, and ssh adds lines of its own."""
    audit = answers.of(node, AUDIT).text
    if "The following packages" in audit:
        raise RefusedError(
            f"Packages on {node} are not fully installed. If apt is not running there, run"
            f" `dpkg --configure -a`, then this playbook again. {audit.strip()}"
        )
    answers.text(node, AUDIT)


def check_installed(answers: Answers, node: str) -> None:
    status = dict(re.findall(r"^(\w+)=(\S*)", answers.text(node, STATUS), re.M))
    state, follow = status.get("ActiveState"), f"See `journalctl -u {UNIT}` there."
    if state == "activating":
        raise EvenkeelError(
            f"The upgrade of {node} has not ended within upgrade_package_timeout, and goes on."
            f" Do not reboot the node. {follow}"
        )
    if state == "failed":
        raise EvenkeelError(
            f"The upgrade of {node} failed with exit status {status.get('ExecMainStatus')}."
            f" {follow} Its last lines:\n{answers.of(node, LOG).text.strip()}"
        )
    check_packages_whole(answers, node)
    if state != "active":
        raise EvenkeelError(f"The upgrade of {node} did not start, or was interrupted. {follow}")
    if left := re.findall(r"^Inst (\S+)", answers.text(node, SIMULATE_UPGRADE), re.M):
        raise EvenkeelError(f"The upgrade of {node} did not install {listing(left)}. {follow}")
