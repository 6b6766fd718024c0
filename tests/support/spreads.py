"""Clusters with a spread of web servers, two nodes to a zone."""

from support.clusters import enrolled, snapshot, vm

ZONES = {"a": ["pve1", "pve2"], "b": ["pve3", "pve4"], "c": ["pve5", "pve6"]}
NODES = [node for nodes in ZONES.values() for node in nodes]
POLICY = {"zones": ZONES, "spread": [{"name": "web", "guests": ["tag:web"], "across": "zones"}]}


def web_servers(*counts):
    """Ids from 100 in zone a, from 200 in b and from 300 in c."""
    return [
        vm(100 * number + index, nodes[index % 2], tags="web", name=f"web-{number}-{index}")
        for number, (nodes, count) in enumerate(zip(ZONES.values(), counts, strict=True), 1)
        for index in range(count)
    ]


def zoned(guests, nodes=NODES, **keys):
    return snapshot(
        guests, nodes, **{"crs": {"ha": "dynamic"}, "resources": enrolled(guests), **keys}
    )


def zone_rules(guests):
    """The rules that `apply` would have written with the guests standing so."""
    return [
        {
            "rule": f"spread-web-{zone}",
            "type": "node-affinity",
            "resources": ",".join(sids),
            "nodes": ",".join(nodes),
            "comment": "evenkeel.pve spread web",
        }
        for zone, nodes in ZONES.items()
        if (sids := [f"vm:{guest['vmid']}" for guest in guests if guest["node"] in nodes])
    ]
