"""Small snapshots for tests, in the API's spelling."""

GIB = 2**30


def node(name, **keys):
    return {"node": name, "status": "online", "maxcpu": 16, "maxmem": 64 * GIB, **keys}


def vm(vmid, on, **keys):
    figures = {"maxcpu": 2, "maxmem": 4 * GIB, "cpu": 0.25, "mem": 2 * GIB}
    return {"vmid": vmid, "type": "qemu", "node": on, "status": "running", **figures, **keys}


def ct(vmid, on, **keys):
    return vm(vmid, on, type="lxc", **keys)


def stopped(guest):
    return {**guest, "status": "stopped", "cpu": 0, "mem": 0}


def sid(guest):
    return f"{'ct' if guest['type'] == 'lxc' else 'vm'}:{guest['vmid']}"


def enrolled(guests):
    return [
        {"sid": sid(g), "state": "started" if g["status"] == "running" else "stopped"}
        for g in guests
    ]


def snapshot(guests=(), nodes=("pve1", "pve2", "pve3"), **keys):
    """Nodes are names or rows; a node's load defaults to its guests' plus a little of its own."""
    rows = []
    for given in nodes:
        row = node(given) if isinstance(given, str) else given
        here = [g for g in guests if g["node"] == row["node"] and g["status"] == "running"]
        cores = 0.2 + sum(g["cpu"] * g["maxcpu"] for g in here)
        rows.append({"cpu": cores / row["maxcpu"], "mem": GIB + sum(g["mem"] for g in here), **row})
    return {"nodes": rows, "guests": list(guests), "crs": {}, "resources": [], "rules": [], **keys}
