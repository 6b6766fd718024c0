"""Tracing corosync's links to network cards."""

import pytest

from support.audited import cluster, found, guest, wired


def iface(name, kind="eth", **keys):
    return {"iface": name, "type": kind, **keys}


RING = {"cidr": "198.51.100.1/24"}
MAIN = iface("vmbr0", "bridge", bridge_ports="eno1", cidr="192.0.2.1/24", gateway="192.0.2.254")
OWN = [MAIN, iface("eno2", **RING)]


def verdicts(network, address="198.51.100.1", ip="192.0.2.1", **keys):
    first = wired("pve1", network=network, corosync={"ring0_addr": address}, ip=ip)
    data = cluster([guest(100, "pve1")], [first, "pve2", "pve3"], **keys)
    findings = found(data, "corosync-shared-link")
    return [one["severity"] for one in findings if "pve1" in one["subjects"]]


@pytest.mark.parametrize(
    "network",
    [
        [MAIN, iface("eno1.50", "vlan", **RING)],
        [MAIN, iface("vmbr0.50", "vlan", **RING)],
        [MAIN, iface("ring", "vlan", **RING, **{"vlan-raw-device": "eno1"})],
        [MAIN, iface("eno1:0", "alias", address="198.51.100.1", netmask="255.255.255.0")],
        [
            {**MAIN, "bridge_ports": "bond0.10"},
            iface("bond0", "bond", slaves="eno1 eno2"),
            iface("vmbr1", "bridge", bridge_ports="bond0.50", **RING),
        ],
        [
            iface("vmbr0", "OVSBridge", ovs_ports="bond0 ring main"),
            iface("bond0", "OVSBond", ovs_bonds="eno1 eno2"),
            iface("main", "OVSIntPort", ovs_bridge="vmbr0", cidr="192.0.2.1/24"),
            iface("ring", "OVSIntPort", ovs_bridge="vmbr0", **RING),
        ],
    ],
)
def test_a_subnet_of_its_own_on_a_shared_card_is_shared(network):
    assert verdicts(network) == ["blocker"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, []),
        ({"ip": None}, []),
        ({"ip": "198.51.100.1"}, ["blocker"]),
        ({"options": {"migration": "secure,network=198.51.100.101/24"}}, ["blocker"]),
        ({"options": {"migration": {"network": "198.51.100.0/24"}}}, ["blocker"]),
        (
            {"storage": [{"storage": "s", "type": "iscsi", "portal": "198.51.100.9:3260"}]},
            ["blocker"],
        ),
        ({"storage": [{"storage": "s", "type": "nfs", "server": "203.0.113.9"}]}, []),
        ({"storage": [{"storage": "s", "type": "nfs", "server": "nas.example.com"}]}, ["unknown"]),
        ({"storage": [{"storage": "s", "type": "rbd"}]}, ["unknown"]),
        ({"storage": None}, ["unknown"]),
        ({"options": None}, ["unknown"]),
        ({"address": "ring.example.com"}, ["unknown"]),
        ({"address": "pve1"}, ["blocker"]),
    ],
    ids=str,
)
def test_what_else_uses_a_separate_card(keys, expected):
    assert verdicts(OWN, **keys) == expected


def test_ipv6():
    network = [{**MAIN, "cidr6": "2001:db8::1/64"}]
    assert verdicts(network, address="2001:db8:0::1") == ["blocker"]


@pytest.mark.parametrize("network", [None, [MAIN]], ids=["unread", "not listed"])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"options": {"migration": "network=198.51.100.0/24"}}, "blocker"),
        ({"ip": "198.51.100.1"}, "blocker"),
        ({"ip": "198.51.100.1", "options": None}, "unknown"),
        ({"options": {"migration": "network=192.0.2.0/24"}}, "unknown"),
    ],
    ids=str,
)
def test_an_address_alone_can_prove_sharing_but_not_the_opposite(network, keys, expected):
    assert verdicts(network, **keys) == [expected]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("eno2.1", "eno2.2", [["pve1"]]), ("eno2.1", "eno3.2", []), ("bond1.1", "bond1.2", [])],
)
def test_two_links_on_one_card_are_a_single_link(first, second, expected):
    network = [
        MAIN,
        iface("bond1", "bond", slaves="eno4 eno5"),
        iface(first, "vlan", **RING),
        iface(second, "vlan", cidr="203.0.113.1/24"),
    ]
    rings = {"ring0_addr": "198.51.100.1", "ring1_addr": "203.0.113.1"}
    data = cluster(nodes=[wired("pve1", network=network, corosync=rings), "pve2", "pve3"])
    assert [one["subjects"] for one in found(data, "corosync-single-link")] == expected
