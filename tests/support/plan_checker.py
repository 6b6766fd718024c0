"""Judges a plan from the snapshot's own rows. It imports nothing from the collection."""

import math
import statistics


def check_plan(snapshot, plan, max_memory=90):
    """Assert that each move is legal; return the imbalance at the end and the guests moved."""
    world = World(snapshot)
    for move in plan["moves"]:
        party = {move["sid"], *move["with"]}
        assert {world.where[sid] for sid in party} == {move["source"]}, move
        assert world.fault(party, move["target"], max_memory) is None, move
        assert move["reason"]
        world.move(party, move["target"])
        assert math.isclose(move["imbalance"], world.imbalance(), abs_tol=1e-6)
    assert math.isclose(plan["final_imbalance"], world.imbalance(), abs_tol=1e-6)
    return world.imbalance(), sum(1 + len(move["with"]) for move in plan["moves"])


class World:
    """For rules that Proxmox accepts, and groups that do not overlap."""

    def __init__(self, snapshot):
        self.nodes = {row["node"]: row for row in snapshot["nodes"] if row["status"] == "online"}
        kinds = {"qemu": "vm", "lxc": "ct"}
        self.guests = {f"{kinds[g['type']]}:{g['vmid']}": g for g in snapshot["guests"]}
        self.where = {sid: guest["node"] for sid, guest in self.guests.items()}
        self.resources = {row["sid"]: row for row in snapshot["resources"]}
        self.rules = [
            {**rule, "members": set(rule["resources"].split(","))}
            for rule in snapshot["rules"]
            if not rule.get("disable")
        ]

    def party_of(self, sid):
        party = {sid}
        for _pass in self.rules:
            for rule in self._rules("resource-affinity", party):
                party |= rule["members"] if rule["affinity"] == "positive" else set()
        return party

    def fault(self, party, node, max_memory=90):
        if node not in self.nodes or any(self.where[sid] == node for sid in party):
            return "no move"
        if any(self.party_of(sid) != party for sid in party):
            return "splits a group"
        if not all(map(self._is_free, party)):
            return "must stay"
        if not all(node in self._best(rule) for rule in self._rules("node-affinity", party)):
            return "not preferred"
        for rule in self._rules("resource-affinity", party):
            rivals = {one for sid in rule["members"] - party for one in self.party_of(sid)}
            if rule["affinity"] == "negative" and any(self.where[sid] == node for sid in rivals):
                return "beside a rival"
        memory = self._use(node)[1] + sum(self.guests[sid]["mem"] for sid in party)
        return "too full" if 100 * memory > max_memory * self.nodes[node]["maxmem"] else None

    def move(self, party, node):
        self.where.update(dict.fromkeys(party, node))

    def imbalance(self):
        loads = []
        for name, node in self.nodes.items():
            cores, memory = self._use(name)
            loads.append((cores / node["maxcpu"] + memory / node["maxmem"]) / 2)
        if len(loads) < 2:
            return 0
        return 100 * statistics.pstdev(loads) / statistics.fmean(loads) / math.sqrt(len(loads) - 1)

    def _use(self, name):
        node = self.nodes[name]
        cores, memory = node["cpu"] * node["maxcpu"], node["mem"]
        for sid, guest in self.guests.items():
            gained = (self.where[sid] == name) - (guest["node"] == name)
            cores += gained * guest["cpu"] * guest["maxcpu"]
            memory += gained * guest["mem"]
        return cores, memory

    def _is_free(self, sid):
        guest, resource = self.guests[sid], self.resources.get(sid)
        return (
            guest["type"] == "qemu"
            and guest["status"] == "running"
            and self.where[sid] in self.nodes
            and "hostpci0" not in guest.get("config", {})
            and resource is not None
            and resource.get("state", "started") == "started"
            and int(resource.get("auto-rebalance", 1))
        )

    def _rules(self, kind, party):
        return [rule for rule in self.rules if rule["type"] == kind and rule["members"] & party]

    def _best(self, rule):
        listed = dict((*item.split(":"), 0)[:2] for item in rule["nodes"].split(","))
        if rule.get("affinity") == "negative":
            listed = {name: 0 for name in self.nodes if name not in listed}
        ranks = {name: int(rank) for name, rank in listed.items() if name in self.nodes}
        if not ranks:
            return set() if rule.get("strict") else set(self.nodes)
        return {name for name, rank in ranks.items() if rank == max(ranks.values())}
