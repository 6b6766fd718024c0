"""Whatever a snapshot lacks, the audit answers, and never passes a loss that it cannot judge."""

import copy
import json
import random

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from support.audited import BALANCING, apart, cluster, container, guest, rule, together
from support.clusters import GIB

IDENTITY = {"node", "vmid", "type", "nodes", "guests", "resources", "rules", "status"}
LARGE = {"maxmem": 50 * GIB, "mem": 50 * GIB}
WHOLE = cluster(
    [
        guest(100, "pve1", **LARGE, name="db-1"),
        guest(101, "pve2", **LARGE, name="db-2"),
        guest(102, "pve3", {"cpu": "host"}, **LARGE),
        guest(103, "pve3", {"hostpci0": "01:00", "scsi1": "local:vm-103-disk-1"}),
        guest(104, "pve1"),
        guest(105, "pve2", status="stopped"),
        container(200, "pve1"),
    ],
    rules=[
        together("app", 104, "ct:200"),
        apart("two", 104, 105),
        rule("one", [102], nodes="pve3"),
    ],
    backup_jobs=[{"id": "nightly", "schedule": "21:00"}],
)


def with_gaps(rng):
    data = copy.deepcopy(WHOLE)
    data["crs"] = {**BALANCING, "ha": rng.choice(["basic", "static", "dynamic"])}
    data["nodes"][2]["status"] = rng.choice(["online", "online", "offline", "maintenance"])
    share = rng.choice([0.03, 0.2, 0.8])
    for row in [data, data["manager"], *data["nodes"], *data["guests"]]:
        for key in sorted(row.keys() - IDENTITY):
            if rng.random() < share:
                del row[key]
    return data


@pytest.mark.parametrize("seed", range(4))
def test_a_gap_never_turns_an_overfull_node_into_a_pass(seed):
    rng = random.Random(seed)
    for _round in range(100):
        data = with_gaps(rng)
        result = json.loads(json.dumps(audit(data), allow_nan=False))
        assert result["failover"]["pve1"]["survived"] is not True, data
        assert result["verdict"] != "ready"
