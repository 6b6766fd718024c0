"""What limits a move, line by line, and what makes each guest safe."""

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.placement.mobility import (
    mobility,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from support.audited import BALANCING, cluster, container, found, guest, only, rule, together

HERE, TWO = {"pve1"}, {"pve1", "pve2"}
EVERY_NODE = [f"node=pve{n},path=0000:01:00.0" for n in (1, 2, 3)]
SURROUNDINGS = {
    "mappings": {
        "pci": [
            {"id": "vgpu", "map": EVERY_NODE, "live-migration-capable": 1},
            {"id": "two", "map": EVERY_NODE[:2], "live-migration-capable": 1},
            {"id": "hba", "map": EVERY_NODE},
        ],
        "usb": [{"id": "key", "map": EVERY_NODE}],
        "dir": [{"id": "data", "map": EVERY_NODE}],
    },
    "storage": [
        {"storage": "nas", "type": "nfs", "server": "192.0.2.50"},
        {"storage": "san", "type": "lvm", "shared": 1, "nodes": "pve1,pve2"},
        {"storage": "local", "type": "zfspool"},
    ],
}


def judged(one, **keys):
    (ability,) = mobility(parse_snapshot(cluster([one], **SURROUNDINGS, **keys))).values()
    return ability.kind, ability.startable_on


@pytest.mark.parametrize(
    ("config", "kind", "starts_on"),
    [
        ({"hostpci0": "0000:01:00,pcie=1"}, "immobile", HERE),
        ({"hostpci0": "mapping=vgpu"}, "movable", None),
        ({"hostpci0": "mapping=two"}, "restricted", TWO),
        ({"hostpci0": "mapping=hba"}, "immobile", None),
        ({"hostpci0": "mapping=other"}, "unknown", None),
        ({"usb1": "host=046d:c52b"}, "immobile", HERE),
        ({"usb1": "mapping=key"}, "immobile", None),
        ({"usb1": "host=spice,usb3=1"}, "movable", None),
        ({"serial0": "/dev/ttyS0"}, "immobile", HERE),
        ({"serial0": "socket"}, "movable", None),
        ({"parallel0": "/dev/parport0"}, "immobile", HERE),
        ({"ivshmem": "size=32"}, "immobile", None),
        ({"virtiofs0": "data,cache=always"}, "immobile", None),
        ({"amd-sev": "type=std"}, "immobile", None),
        ({"intel-tdx": "tdx"}, "immobile", None),
        ({"vga": "std,clipboard=vnc", "machine": "pc-q35-9.2+pve1"}, "immobile", None),
        ({"vga": "std,clipboard=vnc", "machine": "pc-i440fx-10.1"}, "movable", None),
        ({"vga": "std,clipboard=vnc", "machine": "q35"}, "unknown", None),
        ({"lock": "backup"}, "immobile", None),
        ({"cpu": "host,flags=+aes"}, "movable", None),
        ({"efidisk0": "local:vm-100-disk-1,size=4M"}, "restricted", HERE),
        ({"tpmstate0": "local:vm-100-disk-1"}, "restricted", HERE),
        ({"unused0": "local:vm-100-disk-1"}, "restricted", None),
        ({"scsi0": "local:vm-100-disk-0", "parent": "before"}, "immobile", HERE),
        ({"scsi0": "local:base-900-disk-0/vm-100-disk-0"}, "immobile", HERE),
        ({"scsi0": "san:vm-100-disk-0"}, "restricted", TWO),
        ({"scsi0": "gone:vm-100-disk-0"}, "unknown", None),
        ({"ide2": "local:iso/debian.iso,media=cdrom"}, "immobile", HERE),
        ({"ide2": "nas:iso/debian.iso,media=cdrom"}, "movable", None),
        ({"ide2": "cdrom,media=cdrom"}, "immobile", HERE),
        ({"ide2": "none,media=cdrom"}, "movable", None),
        ({"scsi1": "/dev/disk/by-id/wwn-1"}, "immobile", HERE),
        ({"scsi1": "/dev/disk/by-id/wwn-1,shared=1"}, "movable", None),
    ],
)
def test_a_vm(config, kind, starts_on):
    assert judged(guest(100, "pve1", config)) == (kind, starts_on)


@pytest.mark.parametrize(
    ("config", "kind", "starts_on"),
    [
        ({}, "restricted", None),
        ({"mp0": "/srv/media,mp=/media"}, "immobile", HERE),
        ({"mp0": "/srv/media,mp=/media,shared=1"}, "restricted", None),
        ({"dev0": "/dev/dri/renderD128"}, "immobile", HERE),
    ],
)
def test_a_container(config, kind, starts_on):
    assert judged(container(100, "pve1", config)) == (kind, starts_on)


@pytest.mark.parametrize(("job", "starts_on"), [({}, TWO), ({"disable": 1}, HERE)])
def test_a_replica_is_a_place_to_start(job, starts_on):
    jobs = [{"id": "100-0", "guest": 100, "target": "pve2", **job}]
    one = guest(100, "pve1", {"scsi0": "local:vm-100-disk-0"})
    assert judged(one, replication=jobs) == ("restricted", starts_on)


def passthrough(*others, **keys):
    return cluster([guest(100, "pve1", {"hostpci0": "01:00"}), *others], **keys)


@pytest.mark.parametrize(
    ("keys", "severity"),
    [
        ({"resources": []}, "info"),
        ({"resources": [{"sid": "vm:100", "state": "ignored"}]}, "info"),
        ({"resources": [{"sid": "vm:100", "auto-rebalance": 0}]}, "blocker"),
        ({"rules": [rule("gpu", [100], nodes="pve1")]}, "blocker"),
        ({"rules": [rule("gpu", [100], nodes="pve1", strict=1)]}, "info"),
    ],
)
def test_only_a_strict_rule_stops_a_recovery_that_cannot_start(keys, severity):
    assert only(passthrough(**keys), "guest-immobile")["severity"] == severity


@pytest.mark.parametrize(
    "rules",
    [
        [rule("loose", [100], nodes="pve1")],
        [rule("wide", [100, 101], nodes="pve1,pve2", strict=1)],
        [together("app", 100, 101), rule("wide", [101], nodes="pve1,pve2")],
    ],
)
def test_the_cure_fits_in_with_the_rules_that_are_there(rules):
    data = passthrough(guest(101, "pve1"), rules=rules)
    assert audit(data, only(data, "guest-immobile")["policy_lines"])["ready"]


def test_a_container_and_a_passthrough_vm_are_listed_before_the_balancer_is_on():
    data = passthrough(
        container(200, "pve2"), guest(101, "pve2"), rules=[together("app", 101, "ct:200")]
    )
    policy = {"crs": {"auto_rebalance": True}}
    assert only(data, "balancer-restarts-guest")["severity"] == "info"
    restarted = only(data, "balancer-restarts-guest", policy)
    assert (restarted["severity"], restarted["subjects"]) == ("warning", ["ct:200", "vm:101"])
    assert "hostpci0 passes a PCI device" in only(data, "guest-immobile", policy)["message"]
    assert found({**data, "crs": BALANCING}, "balancer-restarts-guest", restarted["cure"]) == []


def test_like_guests_make_one_short_finding():
    guests = [guest(100 + n, "pve1", {"usb0": f"host=1-{n}"}, mem=0) for n in range(100)]
    finding = only(cluster(guests), "guest-immobile")
    assert len(finding["subjects"]) == 100
    assert len(finding["message"]) < 400
