"""A cluster on which everything has a name that YAML reads as something else."""

from support.clusters import GIB, snapshot, vm

NAMES = ["2026", "no", "010", "9.10", "null", "2026-01-01"]
COMMENTS = ["on", "010", "22:30", "~", "2026-01-01 10:00:00", "{{ 1 + 1 }}"]
POLICY = {
    "crs": {"mode": "dynamic", "auto_rebalance": True, "threshold": 40},
    "resources": [{"guests": "all", "max_restart": 2}],
    "rules": [{"name": "off", "resources": ["vm:100"], "nodes": ["on", "n1"], "comment": "0x1F"}],
    "rollout": {"pilot": ["vm:101"], "observe": "5m"},
}


def cluster(name="010", comments=COMMENTS):
    guests = [vm(100 + n, "on", name=text, cpu=0.9, mem=3 * GIB) for n, text in enumerate(NAMES)]
    rule = {"rule": "off", "type": "node-affinity", "resources": "vm:100", "nodes": "on"}
    return snapshot(
        guests,
        nodes=("on", "n1", "no"),
        name=name,
        crs={"ha": "static", "ha-auto-rebalance": 0, "ha-auto-rebalance-threshold": 30},
        resources=[
            {"sid": f"vm:{100 + n}", "state": "started", "comment": text}
            for n, text in enumerate(comments)
        ],
        rules=[{**rule, "comment": "0x1F"}],
    )
