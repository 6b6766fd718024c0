"""Each finding has a cluster that raises it and a near twin that does not."""

from dataclasses import dataclass

import pytest
import yaml

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.audit.finding import (
    QUESTION_OF,
)
from support.audited import (
    BALANCING,
    NOW,
    apart,
    cluster,
    container,
    found,
    guest,
    only,
    rule,
    together,
    trio,
    wired,
)
from support.clusters import GIB, enrolled
from support.recordings import RECORDINGS


@dataclass
class Case:
    id: str
    severity: str
    subjects: set
    says: str
    raising: dict
    twin: dict
    cured: bool = False  # the finding offers policy lines


def third(**keys):
    return cluster(trio()[:2], ["pve1", "pve2", wired("pve3", **keys)])


def rings(*prefixes):
    return cluster(
        nodes=[
            wired(f"pve{n}", corosync={f"ring{i}_addr": f"{p}.{n}" for i, p in enumerate(prefixes)})
            for n in (1, 2, 3)
        ]
    )


def configured(config, **keys):
    return cluster([guest(100, "pve1", config), *trio()[1:]], **keys)


def sized(*sizes, **keys):
    """Guests that use all of their memory, as (node, GiB)."""
    guests = [
        guest(100 + i, f"pve{node}", maxmem=size * GIB, mem=size * GIB)
        for i, (node, size) in enumerate(sizes)
    ]
    return cluster(guests, **keys)


def with_history(busy_minutes):
    data = sized((1, 8), (1, 8), (1, 8), (1, 8), (2, 2), (3, 2))
    for row in data["nodes"]:
        busy = busy_minutes if row["node"] == "pve1" else 0
        columns = {
            "cpu": ["0.1"] * (100 - busy) + ["0.9"] * busy,
            "memused": ["1"] * 100,
            "memtotal": ["10"] * 100,
        }
        packed = {key: ",".join(values) for key, values in columns.items()}
        row["history"] = {"day": {"start": NOW - 6000, "step": 60, "columns": packed}}
    return data


def tuned(**settings):
    return {**BALANCING, **{f"ha-auto-rebalance-{key}": value for key, value in settings.items()}}


def crowd(number, **keys):
    guests = [guest(100 + i, "pve1", maxcpu=1, maxmem=GIB, mem=GIB) for i in range(number)]
    return cluster(guests, **keys)


def many(number):
    guests = [
        guest(100 + i, f"pve{i % 3 + 1}", maxmem=2**26, mem=2**26, cpu=0) for i in range(number)
    ]
    return cluster(guests, crs={"ha": "static", "ha-rebalance-on-start": 1})


def pinning(data, *sids):
    pins = [{**r, "auto-rebalance": 0} if r["sid"] in sids else r for r in data["resources"]]
    return {**data, "resources": pins}


def restless(margin):
    """Moving the one guest changes nothing, and with no margin that is good enough."""
    return cluster([guest(100, "pve1", maxmem=32 * GIB, mem=32 * GIB)], crs=tuned(margin=margin))


def eroding(memory):
    """A busy guest that uses little of its memory is sent to the node that a large one needs."""
    guests = [
        guest(100, "pve1", maxcpu=8, cpu=1, maxmem=20 * GIB, mem=20 * GIB),
        guest(101, "pve1", maxcpu=8, cpu=0.9, maxmem=2 * GIB, mem=2 * GIB),
        guest(102, "pve2", cpu=0, maxmem=memory * GIB, mem=4 * GIB),
    ]
    rules = [
        rule("large", [102], nodes="pve2:2,pve3:1", strict=1),
        rule("busy", [100], nodes="pve1,pve3"),
    ]
    return pinning(cluster(guests, crs=tuned(), rules=rules), "vm:101")


def backed_up(**job):
    return cluster(crs=BALANCING, backup_jobs=[{"id": "nightly", "schedule": "21:00", **job}])


def named(*rules):
    return cluster([guest(100, "pve1", name="db-1"), guest(101, "pve2", name="db-2")], rules=rules)


def paired(*rules):
    return cluster([guest(100, "pve1"), guest(101, "pve1"), guest(102, "pve1")], rules=rules)


def extra_bridge(*having):
    nodes = [wired(f"pve{n}", bridges=["vmbr0", *["vmbr9"][: n in having]]) for n in (1, 2, 3)]
    return configured({"net1": "virtio,bridge=vmbr9"}, nodes=nodes)


def state(name):
    return cluster(manager={"services": {"vm:100": {"state": name, "node": "pve1"}}})


OLDER_CPU = ["pve1", "pve2", wired("pve3", cpuinfo={"model": "Xeon E5", "flags": "sse4_2"})]
TWO = {"guests": trio()[:2], "nodes": ["pve1", "pve2"]}
WITH_CONTAINER = cluster([*trio(), container(200, "pve1")], crs=BALANCING)
FOUR = ["pve1", "pve2", "pve3", "pve4"]
DRAINED = cluster(trio()[:2], nodes=["pve1", "pve2", wired("pve3", status="maintenance")])

# fmt: off
CASES = [
    Case("version-too-old", "blocker", {"pve3"}, "pve3 runs 9.1.9",
         third(version="9.1.9"), third(version="9.2.0")),
    Case("no-quorum", "blocker", {"pve1", "pve2", "pve3"}, "no quorum",
         cluster(quorate=False), cluster()),
    Case("too-few-nodes", "blocker", {"pve1", "pve2"}, "2 nodes, 2 votes and no QDevice",
         cluster(**TWO), cluster(**TWO, qdevice={"State": "Connected"})),
    Case("node-offline", "blocker", {"pve3"}, "1 of 3 nodes",
         third(status="offline"), third(status="maintenance")),
    Case("node-in-maintenance", "blocker", {"pve3"}, "takes no guest",
         third(status="maintenance"), third()),
    Case("node-drained", "info", {"pve3"}, "pve3 (in maintenance mode, drained 2 h ago)",
         DRAINED | {"notes": {"drained": {"nodes": {"pve3": {"since": NOW - 7200}}}}}, DRAINED),
    Case("ha-manager-stale", "blocker", {"pve1"}, "31 s ago",
         cluster(manager={"timestamp": NOW - 31}), cluster(manager={"timestamp": NOW - 30})),
    Case("ha-disarmed", "blocker", {"pve1", "pve2", "pve3"}, "freeze",
         cluster(manager={"armed_state": "disarmed", "resource_mode": "freeze"}),
         cluster(manager={"armed_state": "standby"})),
    Case("resource-in-error", "blocker", {"vm:100"}, "vm:100", state("error"), state("started")),
    Case("clock-skew", "blocker", {"pve3"}, "pve3 by 1 min 30 s",
         third(clock_skew=-90), third(clock_skew=1)),
    Case("metrics-missing", "blocker", {"pve3"}, "no load for pve3", third(cpu=None), third(cpu=0)),
    Case("blast-radius", "info", {"pve1", "vm:103"}, "Its watchdog is armed",
         cluster([*trio(), guest(103, "pve1")], resources=enrolled(trio())),
         cluster([*trio(), guest(103, "pve1", status="stopped")], resources=enrolled(trio()))),
    Case("corosync-shared-link", "blocker", {"pve1", "pve2", "pve3"},
         "eno1 and eno2 with migration, the storage nas and guests on vmbr0",
         rings("192.0.2"), rings("198.51.100")),
    Case("corosync-shared-link", "warning", {"pve1", "pve2", "pve3"}, "link 0 shares",
         rings("192.0.2", "198.51.100"), rings("198.51.100", "192.0.2")),
    Case("corosync-single-link", "warning", {"pve1", "pve2", "pve3"}, "1 link",
         rings("198.51.100"), rings("198.51.100", "192.0.2")),
    Case("guest-immobile", "blocker", {"vm:100"}, "usb0 passes a USB device through",
         configured({"usb0": "host=1-2"}), configured({"usb0": "spice"}), cured=True),
    Case("guest-local-disk", "blocker", {"vm:100"}, "100 GiB to copy",
         configured({"scsi1": "local:vm-100-disk-1,size=100G"}),
         configured({"ide2": "local:vm-100-cloudinit,media=cdrom"}), cured=True),
    Case("guest-needs-node-rule", "blocker", {"vm:100"}, "exists only on pve1 and pve2",
         extra_bridge(1, 2), extra_bridge(1, 2, 3), cured=True),
    Case("cpu-mismatch", "warning", {"vm:100"}, "differs on pve3",
         configured({"cpu": "host"}, nodes=OLDER_CPU), configured({"cpu": "host"}), cured=True),
    Case("failover-memory", "blocker", {"pve1", "pve2", "pve3", "vm:100", "vm:101", "vm:102"},
         "puts 65 GiB on", sized((1, 32), (2, 32), (3, 32)), sized((1, 30), (2, 30), (3, 30))),
    Case("failover-stranded", "warning", {"pve1", "vm:100", "home"}, "vm:100 if pve1 is lost",
         cluster(rules=[rule("home", [100], nodes="pve1", strict=1)]),
         cluster(rules=[rule("home", [100], nodes="pve1")])),
    Case("imbalance-not-sustained", "info", {"pve1", "pve2", "pve3"}, "only 5.0 %",
         with_history(5), with_history(90)),
    Case("single-hog", "info", {"vm:100", "pve1", "pve3"}, "Moving it to pve3",
         sized((1, 28), (1, 12), (1, 12), (2, 22)),
         sized(*[(1, 4)] * 13, (2, 22))),
    Case("rule-ignored", "blocker", {"one", "two", "vm:100"}, "in two node rules",
         cluster(rules=[rule("one", [100], nodes="pve1,pve2"), rule("two", [100], nodes="pve1")]),
         cluster(rules=[rule("one", [100], nodes="pve1,pve2"), rule("two", [101], nodes="pve2")])),
    Case("rule-disabled", "info", {"db"}, "1 rule",
         cluster(rules=[apart("db", 100, 101, disable=1)]),
         cluster(rules=[apart("db", 100, 101)]), cured=True),
    Case("rule-violated", "warning", {"db", "vm:100", "vm:101"}, "vm:101 on pve1",
         paired(apart("db", 100, 101)), paired(together("db", 100, 101))),
    Case("rule-no-spare-node", "warning", {"db"}, "3 guests, 3 nodes",
         cluster(rules=[apart("db", 100, 101, 102)]),
         cluster(nodes=FOUR, rules=[apart("db", 100, 101, 102)])),
    Case("rule-inherited", "info", {"app", "fast", "vm:100", "vm:101"}, "fast also binds vm:101",
         paired(together("app", 100, 101), rule("fast", [100], nodes="pve1,pve2")),
         paired(together("app", 100, 101), rule("fast", [100, 101], nodes="pve1,pve2"))),
    Case("rule-inherited", "info", {"ab", "bc", "vm:100", "vm:101", "vm:102"}, "group of 3",
         paired(together("ab", 100, 101), together("bc", 101, 102)),
         paired(together("abc", 100, 101, 102))),
    Case("rule-from-group", "info", {"ha-group-gold"}, "HA groups",
         cluster(rules=[rule("ha-group-gold", [100], nodes="pve1,pve2")]),
         cluster(rules=[rule("gold", [100], nodes="pve1,pve2")])),
    Case("undeclared-pair", "info", {"vm:100", "vm:101"}, "vm:100 (db-1) and vm:101 (db-2)",
         named(), named(apart("db", 100, 101)), cured=True),
    Case("failback-moves", "warning", {"vm:100"}, "from pve1 to pve2",
         cluster(rules=[rule("home", [100], nodes="pve1:1,pve2:2")]),
         cluster(rules=[rule("home", [100], nodes="pve1:2,pve2:1")]), cured=True),
    Case("threshold-fraction", "warning", {"ha-auto-rebalance-threshold"}, "0.3 %",
         cluster(crs=tuned(threshold="0.3")), cluster(crs=tuned(threshold=3)), cured=True),
    Case("balancer-inert", "warning", {"ha-auto-rebalance"}, "basic mode",
         cluster(crs={"ha-auto-rebalance": 1}), cluster(crs=BALANCING), cured=True),
    Case("balancer-inert", "warning", {"ha-auto-rebalance"}, "none of the 3",
         pinning(cluster(crs=BALANCING), "vm:100", "vm:101", "vm:102"),
         pinning(cluster(crs=BALANCING), "vm:100", "vm:101")),
    Case("balancer-stalled", "warning", {"pve1", "pve2", "pve3"}, "margin of 10 %",
         crowd(30, crs=tuned()), crowd(30, crs=tuned(margin=1)), cured=True),
    Case("balancer-oscillates", "warning", {"vm:100"}, "margin of 0 %",
         restless(0), restless(1), cured=True),
    Case("balancer-restarts-guest", "warning", {"ct:200"}, "restart 1 guest",
         WITH_CONTAINER, pinning(WITH_CONTAINER, "ct:200"), cured=True),
    Case("balancer-erodes-failover", "warning", {"pve2", "vm:100"}, "69 GiB on pve3",
         eroding(48), eroding(32), cured=True),
    Case("balancer-during-backup", "warning", {"nightly"}, "nightly (21:00)",
         backed_up(), backed_up(enabled=0), cured=True),
    Case("pinned-by-group", "info", {"vm:100", "vm:101"}, "will not move vm:101",
         pinning(paired(together("app", 100, 101)), "vm:100"),
         pinning(paired(together("app", 100, 101)), "vm:102")),
    Case("pinned-by-rule", "info", {"vm:100", "home"}, "1 of 3",
         cluster(rules=[rule("home", [100], nodes="pve1:2,pve2:1")]),
         cluster(rules=[rule("home", [100], nodes="pve1,pve2")])),
    Case("rebalance-on-start-at-scale", "warning", {"ha-rebalance-on-start"}, "200 resources",
         many(200), many(199), cured=True),
]
# fmt: on


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


@each(CASES)
def test_raised_with_subjects_numbers_and_remedy(case):
    finding = only(case.raising, case.id)
    assert finding["severity"] == case.severity
    assert set(finding["subjects"]) == case.subjects
    assert case.says in finding["message"]
    assert finding["advice"]
    assert finding["data"]
    assert bool(finding["policy_lines"]) == case.cured


@each(CASES)
def test_not_raised_by_its_twin(case):
    assert found(case.twin, case.id) == []


@each([case for case in CASES if case.cured])
def test_its_policy_lines_cure_it_and_add_no_blocker(case):
    finding = only(case.raising, case.id)
    assert finding["remedy"].endswith(finding["policy_lines"])
    assert yaml.safe_load(finding["policy_lines"]) == finding["cure"]
    after = audit(case.raising, yaml.safe_load(finding["policy_lines"]))
    left = {one["severity"] for one in after["findings"] if one["id"] == case.id}
    # A guest that is made safe still cannot move, and the audit goes on saying so.
    assert left == ({"info"} if QUESTION_OF[case.id] == "Who cannot move?" else set())
    assert after["ready"]


def test_every_finding_has_a_case_and_a_line_in_the_manual():
    tested_apart = {"zone-skew", "zone-loss", "pair-in-one-zone", "shutdown-policy"}
    tested_apart |= {"migration-network", "storage-inactive", "replica-unusable"}  # test_odd_guests
    tested_apart |= {"cloud-init-local", "failover-device", "failover-memory-at-peak"}
    tested_apart.add("failover-memory-tight")
    assert {case.id for case in CASES} == QUESTION_OF.keys() - tested_apart
    manual = (RECORDINGS.parents[1] / "docs" / "findings.md").read_text()
    assert [name for name in QUESTION_OF if f"| `{name}` |" not in manual] == []


def test_a_hog_stands_out_from_the_other_guests():
    alike = sized((1, 16), (1, 16), (1, 16), (2, 16), (3, 16), crs={"ha": "dynamic"})
    assert found(alike, "single-hog") == []
    quarter = sized((1, 10), *[(1, 4)] * 7, *[(2, 4)] * 5, *[(3, 4)] * 2)
    assert only(quarter, "single-hog")["subjects"] == ["vm:100", "pve1", "pve3"]


def test_an_unread_mapping_leaves_it_unknown_whether_the_guest_can_move():
    finding = only(configured({"hostpci0": "mapping=gpu"}, mappings=None), "guest-immobile")
    assert (finding["severity"], finding["subjects"]) == ("unknown", ["vm:100"])


@pytest.mark.parametrize(("qdevice", "severity"), [(None, "unknown"), ({}, "blocker")])
def test_a_qdevice_that_only_the_policy_names_is_no_pass(qdevice, severity):
    data = cluster(trio()[:2], ["pve1", "pve2"], qdevice=qdevice)
    policy = {"zones": {"a": ["pve1"], "b": ["pve2"], "office": ["qdevice"]}}
    assert only(data, "too-few-nodes", policy)["severity"] == severity


@pytest.mark.parametrize(("make", "severity"), [(container, "warning"), (guest, "info")])
def test_a_new_rule_that_restarts_a_guest_says_so(make, severity):
    there = {"name": "there", "type": "node-affinity", "resources": [100], "strict": True}
    policy = {"rules": [{**there, "nodes": ["pve2", "pve3"]}]}
    finding = only(cluster([make(100, "pve1")]), "rule-violated", policy)
    assert finding["severity"] == severity
    assert ("That restarts ct:100" in finding["message"]) == (make is container)
