"""The loss of a node, with tight capacity and with partial views."""

import pytest

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from support.audited import apart, cluster, container, found, guest, only, rule, trio, wired
from support.clusters import GIB, enrolled, node, snapshot, stopped, vm
from support.modules import run_module


def full(vmid, on, size, **keys):
    return guest(vmid, on, **{"maxmem": size * GIB, "mem": size * GIB, **keys})


def with_one_to_recover(lost, free, *others):
    """Two survivors with `free` GiB each, taken by guests outside HA."""
    residents = [full(101, "pve2", 63 - free), full(102, "pve3", 63 - free)]
    return cluster([lost, *residents, *others], resources=enrolled([lost]))


def test_a_guest_must_fit_on_one_node_whatever_the_sum_of_free_memory():
    finding = only(with_one_to_recover(full(100, "pve1", 48), 30), "failover-memory")
    assert finding["subjects"] == ["pve1", "vm:100"]
    assert "puts 82 GiB on pve2, which has 64 GiB less 2 GiB of reserve" in finding["message"]
    assert "Memory basis: " in finding["message"]


@pytest.mark.parametrize("basis", ["expected", "configured", "used"])
def test_templates_and_stopped_guests_take_no_room(basis):
    idle = [stopped(full(900, "pve2", 256, template=1)), stopped(full(901, "pve1", 256))]
    data = with_one_to_recover(full(100, "pve1", 16), 30, *idle)
    data["resources"] += enrolled(idle[1:])
    assert found(data, "failover-memory", {"failover": {"memory_basis": basis}}) == []


@pytest.mark.parametrize(
    ("lost", "settings", "survived"),
    [
        (full(100, "pve1", 48, mem=8 * GIB), {}, False),
        (full(100, "pve1", 48, mem=8 * GIB), {"memory_basis": "used"}, True),
        (container(100, "pve1", maxmem=48 * GIB), {}, True),
        (container(100, "pve1", maxmem=48 * GIB), {"memory_basis": "configured"}, False),
        (full(100, "pve1", 29), {}, False),
        (full(100, "pve1", 29), {"host_reserve": "1G"}, True),
    ],
)
def test_the_policy_says_how_memory_is_counted(lost, settings, survived):
    result = audit(with_one_to_recover(lost, 30), {"failover": settings})
    assert result["failover"]["pve1"]["survived"] is survived


def test_placement_is_proxmoxs_own_even_where_a_better_one_exists():
    guests = [full(100, "pve1", 40), full(101, "pve2", 40), guest(102, "pve3"), guest(103, "pve3")]
    assert audit(cluster(guests, crs={}))["failover"]["pve1"]["overfull"] == ["pve2"]
    assert audit(cluster(guests))["failover"]["pve1"]["recovered"] == {"vm:100": "pve3"}


def test_losses_are_judged_where_the_rules_will_put_the_guests():
    result = audit(cluster(rules=[rule("home", [100], nodes="pve2")]))
    assert result["failover"]["pve1"]["recovered"] == {}
    assert result["failover"]["pve2"]["recovered"].keys() == {"vm:100", "vm:101"}


def test_a_loose_node_rule_next_to_a_keep_apart_rule_strands_a_guest():
    rules = [apart("db", 100, 101), rule("fast", [100, 101], nodes="pve1,pve2")]
    assert audit(cluster(rules=rules))["failover"]["pve1"]["stranded"] == ["vm:100"]


def test_a_recovery_that_cannot_start_is_not_survived():
    loss = audit(cluster([guest(100, "pve1", {"hostpci0": "01:00"})]))["failover"]["pve1"]
    assert (loss["survived"], loss["unstartable"]) == (False, ["vm:100"])


@pytest.mark.parametrize(("options", "seconds"), [({}, 34), ({"bwlimit": "migration=102400"}, 107)])
def test_evacuation_counts_memory_and_leaves_out_who_cannot_move(options, seconds):
    guests = [full(100, "pve1", 8), container(101, "pve1"), guest(102, "pve1", {"usb0": "1-2"})]
    evacuation = audit(cluster(guests, options=options))["failover"]["pve1"]["evacuation"]
    assert (evacuation["seconds"], evacuation["immobile"]) == (seconds, ["vm:102"])


@pytest.mark.parametrize(
    "data",
    [
        cluster(nodes=["pve1", "pve2", wired("pve3", mem=None)]),
        cluster([guest(100, "pve1", maxmem=None), *trio()[1:]]),
    ],
)
def test_a_missing_figure_is_never_a_pass(data):
    assert audit(data)["failover"]["pve1"]["survived"] is None
    assert only(data, "failover-memory")["severity"] == "unknown"


def test_a_resource_without_its_guest_betrays_a_partial_view():
    finding = only(cluster(trio()[:2], resources=enrolled(trio())), "failover-memory")
    assert (finding["severity"], finding["subjects"]) == ("unknown", ["vm:102"])


def read(lab, **options):
    return run_module("cluster_info", lab, gather=["details"], **options)


def test_a_drained_node_that_reads_online_is_no_capacity(start_lab):
    guests = [vm(100 + n, f"pve{n + 1}", maxmem=40 * GIB, mem=40 * GIB) for n in (0, 1)]
    lab = start_lab(snapshot(guests, resources=enrolled(guests), crs={"ha": "static"}))
    assert audit(read(lab))["ready"]
    lab.event("maintenance-on pve3")
    lab.rounds(4)
    blockers = [one for one in audit(read(lab))["findings"] if one["severity"] == "blocker"]
    assert [one["id"] for one in blockers] == ["node-in-maintenance", "failover-memory"]


def test_one_node_down_one_pool_and_ha_never_used(start_lab):
    guests = [vm(100, "pve1", pool="web"), vm(101, "pve3", name="lost")]
    lab = start_lab(snapshot(guests, ["pve1", "pve2", node("pve3", status="offline")]))
    result = audit(read(lab))
    graded = {(one["id"], one["severity"]) for one in result["findings"]}
    assert {name for name, severity in graded if severity == "blocker"} == {"node-offline"}
    assert ("guest-immobile", "unknown") in graded
    assert result["failover"]["pve1"]["quorum"] is False


@pytest.mark.parametrize("privileges", ["", "Sys.Audit,VM.Audit@/pool/web"])
def test_a_weak_token_gets_no_snapshot_to_pass(start_lab, privileges):
    lab = start_lab(snapshot([vm(100, "pve1", pool="web"), vm(101, "pve2")]))
    result = read(lab, fails=True, **lab.token(privileges))
    assert "VM.Audit" in result["msg"]
    assert "snapshot" not in result


def test_a_token_that_cannot_see_storage_leaves_disks_unknown(start_lab):
    guests = [vm(100, "pve1", config={"scsi0": "local-lvm:vm-100-disk-0"})]
    lab = start_lab(snapshot(guests, resources=enrolled(guests)))
    data = read(lab, **lab.token("Sys.Audit,VM.Audit,Pool.Audit"))
    assert only(data, "guest-local-disk")["severity"] == "unknown"
    assert "Datastore.Audit" in audit(data)["unread"]["storage"]
