"""The commands that the roles run on a node, and what their answers mean."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._model.cluster import BALANCER_RELEASE, MOVING, Cluster, Row, Version
from .._model.errors import EvenkeelError, RefusedError
from .._model.phrases import dotted, listing

MEMBERS = "cat /etc/pve/.members"
GUEST_LIST = "cat /etc/pve/.vmlist"
# Without the option, apt only warns of a repository that it cannot reach.
REFRESH = "apt-get update --error-on=any"
SIMULATE_UPGRADE = "apt-get --simulate dist-upgrade"
RUNNING_KERNEL = "uname -r"
BOOT_KERNELS = "proxmox-boot-tool kernel list"
REBOOT_FLAG = "test -e /var/run/reboot-required"
REBOOT_CHECKS = (RUNNING_KERNEL, BOOT_KERNELS, REBOOT_FLAG)

MAJOR_UPGRADE = "https://pve.proxmox.com/wiki/Upgrade_from_8_to_9"
_PINS = ("Kernel pinned on next-boot:", "Pinned kernel:")  # the first beats the second
_RUN_BY_HA = MOVING | {"started"}
_KERNEL = re.compile(r"^\d+\.\d+\S*", re.M)


@dataclass(frozen=True)
class Answer:
    host: str
    code: int
    text: str


class Answers:
    """The results of a loop of `raw` tasks over pairs of {node, host} and a command."""

    def __init__(self, results: Iterable[Row], without: Collection[str] = ()) -> None:
        self._answers: dict[tuple[str, str], Answer] = {}
        self.left_out: set[str] = set()
        for result in results:
            item, command = result[result.get("ansible_loop_var", "item")]
            if item["node"] in without:
                self.left_out.add(item["node"])
                continue
            if "rc" not in result or result.get("unreachable"):
                raise EvenkeelError(
                    f"{item['host']} is unreachable, so `{command}` did not run:"
                    f" {result.get('msg')}"
                )
            # A command that fails has often printed its progress first, and the cause to stderr.
            streams = [result.get(key) for key in ("stdout", "stderr") if result.get(key)]
            text = "".join(map(str, streams if result["rc"] else streams[:1])).replace("\r", "")
            self._answers[item["node"], command] = Answer(item["host"], result["rc"], text)

    @property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys(node for node, _command in self._answers))

    def of(self, node: str, command: str) -> Answer:
        if (node, command) not in self._answers:
            raise EvenkeelError(f"`{command}` was not run on {node}.")
        return self._answers[node, command]

    def text(self, node: str, command: str) -> str:
        answer = self.of(node, command)
        if answer.code:
            raise EvenkeelError(f"`{command}` failed on {answer.host}: {answer.text.strip()}")
        return answer.text

    def check(self) -> None:
        """Fail unless each command succeeded."""
        for node, command in self._answers:
            self.text(node, command)


def identity_fault(cluster: Cluster, node: str, answer: Answer) -> str | None:
    """A host name proves little: a test cluster often has the same ones as production."""
    members = _json_with("nodename", answer.text)
    if members is None:
        return f"{answer.host} is not a running Proxmox VE node: it has no /etc/pve/.members."
    if members["nodename"] != node:
        return (
            f"{answer.host} should be the node {node}, but it is {members['nodename']}. Correct"
            " its ansible_host, or set its evenkeel_node_name."
        )
    theirs = members.get("nodelist") or {node: {}}
    their_name = (members.get("cluster") or {}).get("name")
    address, expected = (theirs.get(node) or {}).get("ip"), cluster.nodes.get(node)
    if (
        expected is None
        or set(theirs) != set(cluster.nodes)
        or (len(theirs) > 1 and their_name != cluster.name)
        or (address and expected.ip and address != expected.ip)
    ):
        return (
            f"{answer.host} is {node} at {address} in the cluster {their_name!r}"
            f" ({listing(sorted(theirs))}), but the API belongs to {cluster.name!r}"
            f" ({listing(f'{n} at {one.ip}' for n, one in sorted(cluster.nodes.items()))})."
            " Point the inventory and the API at the same cluster."
        )
    return None


def unseen_guests(cluster: Cluster, answers: Answers, node: str) -> list[str]:
    """Those on the node that the API hides from this login, unless HA takes them away."""
    listed = _json_with("version", answers.text(node, GUEST_LIST))
    if listed is None:
        raise EvenkeelError(f"`{GUEST_LIST}` on {node} did not print a list of guests.")
    sids = (
        f"{'ct' if row['type'] == 'lxc' else 'vm'}:{vmid}"
        for vmid, row in (listed.get("ids") or {}).items()
        if row["node"] == node
    )
    # HA names every resource to every reader, and a drain waits for those that it runs.
    return sorted(
        sid
        for sid in sids
        if sid not in cluster.guests
        and not (sid in cluster.services and cluster.services[sid].state in _RUN_BY_HA)
    )


def refuse_before_nine(cluster: Cluster) -> None:
    old = [name for name, node in cluster.nodes.items() if node.version and node.version < (9,)]
    if old:
        raise RefusedError(
            f"Proxmox VE 8 or older runs on {listing(sorted(old))}. The step to 9 changes the"
            f" Debian release, which takes Proxmox's own procedure: {MAJOR_UPGRADE}."
            " Nothing was changed."
        )


def reboot_reason(answers: Answers, node: str) -> str | None:
    """Proxmox's kernel packages do not set Debian's flag, so the kernels are compared too."""
    running = _KERNEL.findall(answers.text(node, RUNNING_KERNEL))
    listed = answers.text(node, BOOT_KERNELS)
    pinned = [kernel for title in _PINS for kernel in _KERNEL.findall(listed.partition(title)[2])]
    booting = pinned[:1] or sorted(_KERNEL.findall(listed), key=_numbers)[-1:]
    if not running or not booting:
        raise EvenkeelError(f"Cannot tell which kernel {node} runs and boots: {listed.strip()}")
    if booting[0] != running[-1]:
        return f"it runs kernel {running[-1]} and would boot {booting[0]}"
    return None if answers.of(node, REBOOT_FLAG).code else "a package asks for a reboot"


def pending_packages(answers: Answers, node: str, installed: Version | None) -> dict[str, str]:
    """With their new versions. Refuses to remove Proxmox VE, leave 9.x or stop short of 9.2."""
    plan = answers.text(node, SIMULATE_UPGRADE)
    offered = re.search(r"^Inst pve-manager (?:\[\S+\] )?\((\S+)", plan, re.M)
    version = _numbers(offered[1])[:3] if offered else installed
    if re.search(r"^Remv (proxmox-ve|pve-manager)\s", plan, re.M):
        outcome = "remove Proxmox VE itself"
    elif version is None:
        raise EvenkeelError(f"The version of {node} cannot be read.")
    elif version < BALANCER_RELEASE or version[0] != BALANCER_RELEASE[0]:
        outcome = f"leave it at {dotted(version)}, not at 9.2 or a later 9.x"
    else:
        return dict(re.findall(r"^Inst (\S+)(?: \[\S+\])?(?: \((\S+))?", plan, re.M))
    raise RefusedError(
        f"An upgrade of {node} would {outcome}. Check its repositories under Updates >"
        " Repositories. No package was changed."
    )


def _json_with(key: str, text: str) -> Mapping[str, Any] | None:
    # A login banner may come before it.
    start = re.search(r'\{\s*"', text)
    try:
        document, _end = json.JSONDecoder().raw_decode(text, start.start() if start else 0)
    except ValueError:
        return None
    return document if isinstance(document, dict) and key in document else None


def _numbers(version: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", version)))
