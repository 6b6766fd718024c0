"""The files under /etc/pve from which the server recordings start, as a snapshot for the lab."""

import hashlib
import re
from dataclasses import replace
from ipaddress import ip_interface

from ansible_collections.evenkeel.pve.plugins.module_utils._model.cluster import Cluster, Guest
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import dump_snapshot
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.cluster.guest_config import (
    as_in_file,
    properties,
)

WHOLE = {"all", "enabled", "krbd", "quiet", "shared", "disable"}
DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


def as_snapshot(state):
    """Without datacenter.cfg and user.cfg, which the lab reads itself."""
    files = state["files"]
    members = [
        dict(re.findall(r"(\w+): (\S+)", block))
        for block in re.findall(r"node \{(.*?)\}", files["corosync.conf"], re.DOTALL)
    ]
    return {
        "name": re.search(r"cluster_name: (\S+)", files["corosync.conf"])[1],
        "timezone": state["timezone"],
        "nodes": [_node(state, member) for member in members],
        "guests": dump_snapshot(Cluster({}, {g.sid: g for g in _guests(state)}))["guests"],
        "storage": [
            {"type": kind, "storage": name, **keys}
            for kind, name, keys in _sections(files["storage.cfg"])
        ],
        "replication": [
            {"id": name, **keys} for _kind, name, keys in _sections(files["replication.cfg"])
        ],
        "mappings": {
            kind: [
                {"id": name, "map": re.findall(r"\tmap (\S+)", lines)}
                for name, lines in re.findall(r"(\S+)\n((?:\t.*\n)+)", files[f"mapping/{kind}.cfg"])
            ]
            for kind in ("pci", "usb")
        },
        "backup_jobs": [*_cron_jobs(files["vzdump.cron"]), *_jobs(files["jobs.cfg"])],
    }


def _guests(state):
    for path, text in state["files"].items():
        if place := re.fullmatch(r"nodes/(\w+)/(qemu|lxc)[\w-]*/(\d+)\.conf", path):
            node, kind, vmid = place.groups()
            status = "running" if int(vmid) in state["running"] else "stopped"
            bare = Guest(vmid, int(vmid), kind, node, status)
            guest = as_in_file(bare, text, state["node"]["maxcpu"])
            cpu, memory = state["load_cpu_and_memory_fraction"].get(vmid, (0.05, 0.5))
            yield replace(guest, cpu=cpu, mem=int(memory * guest.maxmem))


def _node(state, member):
    """Each node has the first one's interfaces, with addresses that end in 10 + its id."""
    text = re.sub(r"\.11/", f".{10 + int(member['nodeid'])}/", state["interfaces_of_pve1"])
    network = list(_interfaces(text))
    [ip] = [row["address"] for row in network if "gateway" in row]
    return {
        "node": member["name"],
        **state["node"],
        "corosync": member,
        "ip": ip,
        "network": network,
    }


def _interfaces(text):
    stanzas = re.findall(r"iface (\S+) inet (\w+)\n((?:[\t#].*\n)*)", text)
    for priority, (name, method, lines) in enumerate(stanzas[1:], 3):
        keys = {key.replace("-", "_"): v for key, v in re.findall(r"\t(\S+) (.*)", lines)}
        row = {"iface": name, "method": method, "method6": "manual", "families": ["inet"], **keys}
        row.update(active=1, priority=priority)
        if f"auto {name}\n" in text:
            row["autostart"] = 1
        if comments := re.findall(r"#(.*\n)", lines):
            row["comments"] = "".join(comments)
        if "address" in row:
            address = ip_interface(row["address"])
            row.update(
                address=str(address.ip), cidr=str(address), netmask=str(address).split("/")[1]
            )
        if "bond_slaves" in row:
            row.update(type="bond", slaves=row.pop("bond_slaves"))
        elif "bridge_ports" in row:
            row.update(type="bridge", bridge_vlan_aware=int(row["bridge_vlan_aware"] == "yes"))
        elif "." in name:
            device, tag = name.split(".")
            row.update({"type": "vlan", "exists": None, "vlan-raw-device": device, "vlan-id": tag})
        else:
            row.update(type="eth", exists=1)
        yield row


def _sections(text):
    for kind, name, lines in re.findall(r"(\w+): (\S+)\n((?:\t.*\n)+)", text):
        keys = re.findall(r"\t(\S+) (.*)", lines)
        yield kind, name, {key: int(value) if key in WHOLE else value for key, value in keys}


def _jobs(text):
    for kind, name, keys in _sections(text):
        if "prune-backups" in keys:
            keys["prune-backups"] = properties(keys["prune-backups"])
        yield {"type": kind, "id": name, **keys}


def _cron_jobs(text):
    lines = re.findall(r"(\d+) (\d+) \* \* (\d) root vzdump ([\d ]+)(.*)", text)
    for number, (minute, hour, day, vmids, flags) in enumerate(lines, 1):
        keys = re.findall(r"--(\S+) (\S+)", flags)
        yield {
            "id": f"{hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()}:{number}",
            "schedule": f"{DAYS[int(day)]} {hour:0>2}:{minute:0>2}",
            "enabled": "1",
            "vmid": ",".join(vmids.split()),
            **{key: int(value) if key in WHOLE else value for key, value in keys},
        }
