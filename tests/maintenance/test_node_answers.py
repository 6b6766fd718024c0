import json
from types import SimpleNamespace

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis import node_commands as asked
from ansible_collections.evenkeel.pve.plugins.module_utils._api import ceph
from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import ApiError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import EvenkeelError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.clusters import node, snapshot

CLUSTER = parse_snapshot(
    snapshot(nodes=[node("pve1", ip="192.0.2.1"), node("pve2", ip="192.0.2.2")], name="prod")
)
KERNELS = "Manually selected kernels:\r\nNone.\r\n\r\nAutomatically selected kernels:\r\n"


def answers(by_command):
    return asked.Answers(
        {"item": [{"node": "pve1", "host": "one"}, command], "rc": code, "stdout": text}
        for command, (code, text) in by_command.items()
    )


def members(name="pve1", cluster="prod", address="192.0.2.1"):
    nodes = {"pve1": {"ip": address}, "pve2": {"ip": "192.0.2.2"}}
    return json.dumps({"nodename": name, "cluster": {"name": cluster}, "nodelist": nodes}, indent=1)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f"Welcome {{user}}\n{members()}\nbye", None),
        (members(name="pve2"), "but it is pve2"),
        (members(cluster="staging"), "in the cluster 'staging'"),
        (members(address="198.51.100.1"), "at 198.51.100.1"),
        ("cat: /etc/pve/.members: No such file or directory", "not a running Proxmox VE node"),
    ],
)
def test_identity(text, fault):
    found = asked.identity_fault(CLUSTER, "pve1", asked.Answer("one", 0, text))
    assert found is None if fault is None else fault in found


@pytest.mark.parametrize(
    ("listed", "flag", "reason"),
    [
        ("6.14.11-2-pve\r\n6.14.8-2-pve\r\n", 1, None),
        ("6.14.11-2-pve\r\n", 0, "a package asks for a reboot"),
        ("6.14.11-2-pve\n6.17.2-1-pve\n", 1, "would boot 6.17.2-1-pve"),
        ("6.14.11-2-pve\n6.17.2-1-pve\n\nPinned kernel:\n6.14.11-2-pve\n", 1, None),
    ],
)
def test_a_reboot_is_needed_for_a_kernel_that_would_boot(listed, flag, reason):
    given = {
        asked.RUNNING_KERNEL: (0, "6.14.11-2-pve\r\n"),
        asked.BOOT_KERNELS: (0, KERNELS + listed),
        asked.REBOOT_FLAG: (flag, ""),
    }
    found = asked.reboot_reason(answers(given), "pve1")
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("plan", "refusal"),
    [
        ("Inst curl [8.1] (8.2 Debian)", "leave it at 9.1.4"),
        ("Inst pve-manager [9.1.4] (10.0.1 Proxmox [all])", "leave it at 10.0.1"),
        ("Remv proxmox-ve [9.1.0]\nInst pve-manager [9.1.4] (9.2.6 Proxmox)", "remove Proxmox VE"),
    ],
)
def test_an_upgrade_to_the_wrong_place_is_refused(plan, refusal):
    with pytest.raises(EvenkeelError, match=refusal):
        asked.pending_packages(answers({asked.SIMULATE_UPGRADE: (0, plan)}), "pve1", (9, 1, 4))


def flags(text, **keys):
    return {"OSDMAP_FLAGS": {"summary": {"message": f"{text} flag(s) set"}, **keys}}


@pytest.mark.parametrize(
    ("checks", "state", "troubles"),
    [
        (flags("noout"), "active+clean+scrubbing+deep", 0),
        (flags("noout,pauserd"), "active+clean", 1),
        (flags("noscrub", muted=True), "active+clean", 0),
        (flags("noout"), "active+undersized+degraded", 1),
        (flags("noout"), "active+clean+inconsistent", 1),
        ({}, "active+clean", 1),
    ],
)
def test_ceph_may_warn_only_of_noout(checks, state, troubles):
    groups = {"num_pgs": 8, "pgs_by_state": [{"state_name": state, "count": 8}]}
    status = {"health": {"status": "HEALTH_WARN", "checks": checks}, "pgmap": groups}
    assert len(ceph.read_warnings(SimpleNamespace(get=lambda *_path: status))) == troubles


def test_an_api_node_without_ceph_does_not_speak_for_the_others():
    def get(*path):
        if "pve2" not in path:
            raise ApiError("GET", 500, "binary not installed: /usr/bin/ceph-mon")

    assert not ceph.has_ceph(SimpleNamespace(get=get), ["pve1"])
    with pytest.raises(EvenkeelError, match="Ceph runs on pve2"):
        ceph.has_ceph(SimpleNamespace(get=get), ["pve1", "pve2"])
