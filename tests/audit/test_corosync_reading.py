"""Corosync's links, traced from the API's replies. Each cause has a near twin."""

import json

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.module_utils._api import networks
from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import ApiError
from support.audited import cluster, wired
from support.direct_lab import DirectLab
from support.modules import open_session, run_module

MAIN, RING, SPARE, BULK = "192.0.2", "198.18.1", "198.18.2", "198.18.3"
MIGRATION = {"migration": f"secure,network={BULK}.0/24"}
JOB = {"id": "100-0", "guest": 100, "source": "pve1", "target": "pve2"}
OWN_CEPH = [{"storage": "vms", "type": "rbd"}]
REMOTE = [{"storage": "bak", "type": "pbs", "server": "203.0.113.9"}]


def site(links=(RING, SPARE), rows=None, node=None, **keys):
    """Guests and the gateway on eno1, and a subnet on each other card. `{n}` is a node's number."""
    network = {
        "eno1": {},
        "vmbr0": {"type": "bridge", "bridge_ports": "eno1", "cidr": f"{MAIN}.{{n}}/24"},
        "eno2": {"cidr": f"{RING}.{{n}}/24"},
        "eno3": {"cidr": f"{SPARE}.{{n}}/24"},
        "eno4": {"cidr": f"{BULK}.{{n}}/24"},
    }
    network["vmbr0"]["gateway"] = f"{MAIN}.254"
    for name, row in (rows or {}).items():
        network[name] = {**network.get(name, {}), **row}
    rings = [link if "{n}" in link else f"{link}.{{n}}" for link in links]
    text = json.dumps(
        {
            "network": [{"iface": name, "type": "eth", **row} for name, row in network.items()],
            "corosync": {f"ring{number}_addr": ring for number, ring in enumerate(rings)},
            **(node or {}),
        }
    )
    nodes = [wired(f"pve{n}", **json.loads(text.replace("{n}", n))) for n in "123"]
    return cluster(nodes=nodes, **{"options": MIGRATION, "storage": [], **keys})


def totem(*priorities, **keys):
    given = {n: {"knet_link_priority": one} for n, one in enumerate(priorities) if one is not None}
    return {"interface": given, **keys}


def replicating(setting, jobs=(JOB,), migration=MIGRATION, **keys):
    options = {**migration, **({"replication": setting} if setting else {})}
    return site(options=options, replication=list(jobs), **keys)


def ceph(public=(), backend=(), storage=OWN_CEPH, **keys):
    return site(storage=storage, ceph_networks={"public": public, "cluster": backend, **keys})


def osds(subnet):
    return {f"pve{n}": {"public": [f"{subnet}.{n}"], "cluster": []} for n in (1, 2, 3)}


def named(first, name="pve{n}.ring0.example.net", **keys):
    return site([name, SPARE], node={"hosts": {name: first}}, **keys)


def nas_at(address):
    storage = [{"storage": "nas", "type": "nfs", "server": "NAS.example.net"}]
    return site(storage=storage, node={"hosts": {"nas.example.net": [address]}})


def renamed(altnames):
    rows = {"eno2": {"altnames": altnames}, "vmbr0": {"bridge_ports": "enp2s0"}}
    return site(rows=rows)


ROUTED = {"vmbr0": {"gateway": None}, "eno2": {"gateway": f"{RING}.254"}}
ROUTED6 = {"eno2": {"cidr6": "2001:db8:1::{n}/64", "gateway6": "2001:db8:1::fe"}}
ROUTE = {"options": ["mtu 9000", f"post-up ip route add 203.0.113.0/24 via {RING}.254"]}
DUAL = {"rows": {"vmbr0": {"cidr6": "2001:db8::{n}/64"}}}
BOTH = ["2001:db8::{n}", f"{RING}.{{n}}"]
MESH = {"eno3": {"cidr": f"{BULK}.{{n}}/24"}, "eno5": {"cidr": f"{SPARE}.{{n}}/24"}}
PENDING = {"network_pending": True}

CASES = {
    "the lowest number": (site([MAIN, RING]), "warning", "guests"),
    "a higher priority": (site([MAIN, RING], totem=totem(5, 10)), None, ""),
    "the other way": (site([RING, MAIN], totem=totem(9, 10)), "warning", "link 1 shares"),
    "equal priorities": (site([MAIN, RING], totem=totem(5, 5)), "warning", "knet_link_priority"),
    "below the default": (site([MAIN, RING], totem=totem(0, None)), None, ""),
    "links take turns": (site([RING, MAIN], totem=totem(link_mode="rr")), "warning", "link 1"),
    "all links at once": (site([MAIN, RING], totem=totem(link_mode="active")), None, ""),
    "all shared": (site([MAIN, BULK], totem=totem(link_mode="active")), "blocker", "migration"),
    "replication": (replicating(f"secure,network={RING}.0/24"), "warning", "pve1 and pve2: "),
    "on the spare link": (replicating(f"secure,network={SPARE}.0/24"), None, ""),
    "without a job": (replicating(f"secure,network={RING}.0/24", []), None, ""),
    "disabled job": (replicating(f"secure,network={RING}.0/24", [JOB | {"disable": 1}]), None, ""),
    "as migration": (replicating(None, links=[BULK, RING]), "warning", "and replication"),
    "on the node's address": (
        replicating("type=insecure", links=[MAIN, RING]),
        "warning",
        "with replication",
    ),
    "Ceph apart": (ceph([f"{BULK}.1/24"], [f"{BULK}.1/24"]), None, ""),
    "Ceph in front": (ceph([f"{RING}.1/24"]), "warning", "the storage vms"),
    "Ceph behind": (ceph([f"{BULK}.0/24"], [f"{RING}.0/24"]), "warning", "Ceph's cluster network"),
    "Ceph on both": (ceph([f"{SPARE}.0/24"], [f"{RING}.0/24"]), "blocker", "public network"),
    "Ceph's daemons": (ceph(osds=osds(RING)), "warning", "public network"),
    "Ceph in a wide net": (ceph(["198.18.0.0/16"], osds=osds(BULK)), None, ""),
    "Ceph off the list": (ceph(["203.0.113.0/24"]), "unknown", "the storage vms"),
    "by the gateway": (site(storage=REMOTE), None, ""),
    "gateway on the link": (site(rows=ROUTED, storage=REMOTE), "warning", "the storage bak"),
    "the other family's": (site(rows=ROUTED6, storage=REMOTE), None, ""),
    "gateway6": (
        site(rows=ROUTED6, storage=[REMOTE[0] | {"server": "2001:db8:9::9"}]),
        "warning",
        "the storage bak",
    ),
    "a route": (site(rows={"eno2": ROUTE}, storage=REMOTE), "warning", "the storage bak"),
    "a name": (named([f"{RING}.{{n}}"]), None, ""),
    "a name on the bridge": (named([f"{MAIN}.{{n}}"], "ring-{n}"), "warning", "guests"),
    "a name in DNS": (named([]), "unknown", "the address of link 0"),
    "IPv4 first": (named(BOTH, **DUAL), None, ""),
    "IPv6 first": (named(BOTH, totem={"ip_version": "ipv6-4"}, **DUAL), "warning", "guests"),
    "a server's name": (nas_at(f"{RING}.50"), "warning", "the storage nas"),
    "elsewhere": (nas_at(f"{BULK}.50"), None, ""),
    "one card, two names": (renamed(["enp2s0"]), "warning", "shares eno2 with guests"),
    "two cards": (renamed(["enp3s0"]), None, ""),
    "a mesh": (
        site(
            [RING, "203.0.113"],
            MESH | {"eno3.9": {"cidr": "203.0.113.{n}/24"}},
            totem=totem(1, 2),
        ),
        "warning",
        "shares eno3 with migration",
    ),
    "pending and clear": (site(node=PENDING), "unknown", "the running network"),
    "pending and shared": (site([MAIN, BULK], node=PENDING), "blocker", "pending network changes"),
}


def about_corosync(data):
    return [one for one in audit(data)["findings"] if one["id"].startswith("corosync-")]


@pytest.mark.parametrize(("data", "severity", "text"), CASES.values(), ids=CASES)
def test_the_snapshot_and_the_api_give_the_same_answer(data, severity, text):
    with DirectLab(data) as lab:
        read = run_module("cluster_info", lab, gather="details")["snapshot"]
    for findings in map(about_corosync, (data, read)):
        assert [one["severity"] for one in findings] == [severity] * bool(severity)
        assert all(text in one["message"] + one["remedy"] for one in findings)


@pytest.mark.parametrize(("links", "expected"), [([RING, MAIN], ["unknown"]), ([RING, SPARE], [])])
def test_refused_priorities_matter_only_if_the_links_differ(links, expected):
    with DirectLab(site(links)) as lab:
        lab.event("fault refuse method=GET path=/totem times=always")
        read = run_module("cluster_info", lab, gather="details")["snapshot"]
    assert [one["severity"] for one in about_corosync(read)] == expected


def replying(monkeypatch, replies):
    """A client that gets these replies, by the last step of the path."""
    with DirectLab(site()) as lab:
        client = open_session(lab).client

    def answer(_method, segments, *_rest, **_keys):
        reply = replies.get(f"{segments[1]}/{segments[-1]}", replies.get(segments[-1]))
        if isinstance(reply, Exception):
            raise reply
        return reply if segments[-1] == "network" else {"data": reply}

    monkeypatch.setattr(client, "_retrying", answer)
    return client


def test_only_the_wanted_names_are_kept(monkeypatch):
    text = (
        "127.0.1.1 ring\r\n# 192.0.2.9 ring\n\n192.0.2.1\tRing.Example.NET.  ring # payroll\n"
        "192.0.2.7 payroll\n2001:db8::1 ring\nnonsense ring"
    )
    client = replying(monkeypatch, {"hosts": {"data": text}})
    assert networks.read_hosts(client, "pve1", {"ring", "ring.example.net", "absent"}) == {
        "ring.example.net": ["192.0.2.1"],
        "ring": ["192.0.2.1", "2001:db8::1"],
    }


@pytest.mark.parametrize(
    ("change", "pending"),
    [("+\tbridge-ports eno2", True), ("-auto eno2", True), ("+#rack 4\n+", False)],
)
def test_only_wiring_is_kept_and_a_comment_is_no_change(monkeypatch, change, pending):
    options = ["wpa-psk hunter2", "up /sbin/ip -6 route add 2001:db8::/32 via fe80::1 # hunter2"]
    row = {"iface": "eno2", "comments": "hunter2", "options": options}
    changes = f"--- interfaces\n+++ interfaces.new\n@@ -1 +1 @@\n auto lo\n{change}\n"
    client = replying(monkeypatch, {"network": {"data": [row], "changes": changes}})
    kept = [{"iface": "eno2", "options": ["post-up ip route add 2001:db8::/32"]}]
    assert networks.read_interfaces(client, "pve1") == networks.Interfaces(kept, pending)


TIMEOUT = ApiError("GET", 500, "got timeout")
FILE = (
    "[global]\n\t public network = 198.18.3.1/24, 2001:db8::/64 ; was 203.0.113.0/24\n"
    "  # cluster_network = 203.0.113.0/24\n\tkey = hunter2\n"
    "[mon.a]\ncluster_network = 203.0.113.0/24"
)
FROM_FILE = {"public": ["198.18.3.1/24", "2001:db8::/64"], "cluster": []}
OSD = {
    "hostname": "pve1.example.net",
    "front_addr": "[v2:[2001:db8::1]:6800/17,v1:[2001:db8::1]:6801/17]",
    "back_addr": "[v2:198.18.1.1:6802/17,v1:198.18.1.1:6803/17]",
}


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ({"raw": FILE, "value": TIMEOUT, "metadata": TIMEOUT}, FROM_FILE),
        ({"pve1/raw": ApiError("GET", 500, "binary not installed"), "raw": FILE}, FROM_FILE),
        ({"raw": ApiError("GET", 500, "pveceph configuration not initialized")}, {}),
        (
            {"raw": TIMEOUT, "value": {"global": {"public-network": "198.18.3.0/24"}}},
            {"public": ["198.18.3.0/24"], "cluster": []},
        ),
        (
            {"raw": FILE, "value": {"global": {"cluster-network": "198.18.1.0/24"}}},
            FROM_FILE | {"cluster": ["198.18.1.0/24"]},
        ),
        (
            {"metadata": {"mon": {"a@pve2": {"addrs": "[v2:198.18.3.2:3300/0]"}}, "osd": [OSD]}},
            {
                "public": ["198.18.3.2"],
                "cluster": [],
                "osds": {"pve1": {"public": ["2001:db8::1"], "cluster": ["198.18.1.1"]}},
            },
        ),
    ],
)
def test_any_one_reply_shows_cephs_networks(monkeypatch, replies, expected):
    assert networks.read_ceph_networks(replying(monkeypatch, replies), ["pve1", "pve2"]) == expected


def test_ceph_that_does_not_answer_is_not_taken_for_absent(monkeypatch):
    client = replying(monkeypatch, dict.fromkeys(["raw", "value", "metadata"], TIMEOUT))
    with pytest.raises(ApiError, match="got timeout"):
        networks.read_ceph_networks(client, ["pve1"])
