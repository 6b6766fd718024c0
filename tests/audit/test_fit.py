"""The one judge, asked directly and through those who rely on it."""

from dataclasses import replace
from unittest import mock

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.capacity.drain import (
    DrainPlanner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.placement.fit import Fit
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.placement.reason import RULES
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.safeguards.scope import (
    scope_of,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.cluster import Guest
from ansible_collections.evenkeel.pve.plugins.module_utils._model.load import static_size
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.commands import migrate
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import (
    FailoverSettings,
    Policy,
)
from support.audited import apart, cluster, container, guest, rule, together, wired
from support.clusters import GIB
from support.direct_lab import DirectLab
from support.modules import open_session, run_module
from support.odd_guests import STORAGE, V2, V3, V4, cpu, job, mapping

HOOK = "local:snippets/boot"
UNLIKE = [
    wired("pve1", **cpu(V3), snippets={"local": [HOOK]}),
    wired("pve2", **cpu(V2), snippets={"local": []}),
    wired("pve3", **cpu(V3), snippets={"local": []}),
]
GPU = {"hostpci0": "mapping=gpu"}
SURROUNDINGS = {
    "storage": STORAGE,
    "mappings": {
        "pci": [mapping("gpu", live=True, pve1=2, pve2=1), mapping("hba", pve1=1, pve2=1)]
    },
}


def fit_of(*guests, nodes=UNLIKE, **keys):
    return Fit(parse_snapshot(cluster(list(guests), nodes, **SURROUNDINGS, **keys)))


def codes(reasons):
    return " ".join(sorted({reason.code for reason in reasons}))


@pytest.mark.parametrize(
    ("config", "live", "restart", "cold"),
    [
        ({}, "", "", ""),
        ({"cpu": "host"}, "cpu-host", "", ""),
        ({"cpu": "x86-64-v3"}, "cpu-type", "cpu-type", "cpu-type"),
        ({"hostpci0": "mapping=hba"}, "device", "", ""),
        ({"lock": "backup"}, "lock", "lock", ""),
        ({"scsi0": "thin:vm-100-disk-0"}, "", "", "local-disk"),
        ({"scsi0": "zfs:vm-100-disk-0", "parent": "old"}, "local-disk", "", "local-disk"),
        ({"hookscript": HOOK}, "snippet", "snippet", "snippet"),
        ({"cicustom": f"user={HOOK}", "ide2": "nas:cloudinit"}, "", "snippet", "snippet"),
    ],
)
def test_the_way_of_arriving_decides(config, live, restart, cold):
    fit = fit_of(guest(100, "pve1", config))
    verdicts = [fit.judge(["vm:100"], "pve2", way) for way in ("live", "restart", "cold")]
    assert [codes(verdict.reasons) for verdict in verdicts] == [live, restart, cold]
    assert [verdict.unknown for verdict in verdicts] == [(), (), ()]


@pytest.mark.parametrize(
    ("state", "live", "cold"),
    [({}, "", ""), ({"last_sync": 0}, "", "replica"), ({"fail_count": 1}, "replica", "")],
)
def test_a_faulty_replica_refuses_for_now_and_confines_nobody(state, live, cold):
    one = guest(100, "pve1", {"scsi0": "zfs:vm-100-disk-0"})
    fit = fit_of(one, replication=[job(100, "pve2", **state)])
    found = [codes(fit.judge(["vm:100"], "pve2", way).reasons) for way in ("live", "cold")]
    assert found == [live, cold]
    assert fit.mobilities["vm:100"].startable_on == {"pve1", "pve2"}


@pytest.mark.parametrize(
    ("state", "managed", "takers"),
    [
        ({}, False, ["pve2"]),
        ({"disable": 1}, False, ["pve2"]),
        ({"remove_job": "full"}, False, []),
        ({}, True, ["pve2", "pve3"]),
    ],
)
def test_a_job_without_a_disk_to_send_still_binds_a_vm_outside_ha(state, managed, takers):
    keys = {} if managed else {"resources": []}
    fit = fit_of(guest(100, "pve1"), replication=[job(100, "pve2", **state)], **keys)
    assert [node for node in ("pve2", "pve3") if fit.judge(["vm:100"], node).fits] == takers
    assert fit.judge(["vm:100"], "pve3", "restart").fits


def test_a_reason_names_its_rule_and_callers_choose_their_codes():
    rules = [rule("home", [100], nodes="pve1,pve3", strict=1), apart("db", 100, 101)]
    fit = fit_of(guest(100, "pve1", {"cpu": "host"}), guest(101, "pve2"), rules=rules)
    reasons = fit.judge(["vm:100"], "pve2").reasons
    assert [(one.code, one.sid, one.node, one.rule) for one in reasons] == [
        ("node-rule", "vm:100", "pve2", "home"),
        ("keep-apart", "vm:100", "pve2", "db"),
        ("cpu-host", "vm:100", "pve2", None),
    ]
    assert fit.judge(["vm:100"], "pve2", codes=RULES).reasons == reasons[:2]
    assert fit.judge(["vm:100"], "pve3").fits


def test_what_cannot_be_told_comes_apart():
    fit = fit_of(guest(100, "pve1", {"args": "-x"}), nodes=["pve1", wired("pve2", mem=None)])
    verdict = fit.judge(["vm:100"], "pve2")
    assert (verdict.fits, codes(verdict.unknown)) == (True, "device memory")


def test_booked_guests_take_devices_and_memory():
    large = {"maxmem": 32 * GIB, "mem": GIB, "memhost": 32 * GIB}
    fit = fit_of(guest(100, "pve1", GPU, **large), guest(101, "pve1", GPU, **large))
    assert fit.judge(["vm:101"], "pve2").fits
    verdict = fit.judge(["vm:101"], "pve2", booked={"vm:100": "pve2"})
    assert codes(verdict.reasons) == "device-busy memory"
    assert fit.judge(["vm:100", "vm:101"], "pve2").reasons[0] == verdict.reasons[0]


@pytest.mark.parametrize(
    ("config", "memory", "refused"),
    [
        ({"scsi0": "thin:32"}, 4, ["", "", ""]),
        ({}, 60, ["memory", "", ""]),
        ({"cpu": "x86-64-v3"}, 4, ["", "cpu-type", ""]),
        ({"cpu": "x86-64-v4"}, 4, ["cpu-type"] * 3),
        ({"cores": 17}, 4, ["threads"] * 3),
        (GPU, 4, ["", "", "mapping"]),
    ],
)
def test_a_guest_that_does_not_exist_yet(config, memory, refused):
    fit = fit_of(guest(100, "pve1"))
    new = Guest("vm:101", 101, "qemu", "pve1", "stopped", 2, memory * GIB, config=config)
    assert [codes(fit.judge([new], node, "new").reasons) for node in fit.cluster.nodes] == refused


def test_a_new_guest_goes_to_its_partner():
    fit = fit_of(guest(100, "pve3"), rules=[together("app", 100, 101)])
    new = Guest("vm:101", 101, "qemu", "pve1", "stopped", 2, GIB)
    found = [codes(fit.judge([new], node, "new").reasons) for node in fit.cluster.nodes]
    assert found == ["keep-together", "keep-together", ""]


def test_a_moved_guest_leaves_its_merged_pages_behind():
    nodes = [wired("pve1", mem=7 * GIB, ksm=2 * GIB), "pve2", "pve3"]
    fit = fit_of(*(guest(vmid, "pve1", mem=4 * GIB) for vmid in (100, 101)), nodes=nodes)
    guests = {**fit.cluster.guests, "vm:100": replace(fit.cluster.guests["vm:100"], node="pve2")}
    later = fit.on(replace(fit.cluster, guests=guests), {"vm:100": "pve2"})
    gained = [later.memory.room(node) - fit.memory.room(node) for node in ("pve1", "pve2")]
    assert gained == [3 * GIB, -4 * GIB]


@pytest.mark.parametrize(
    ("listed", "config", "cores"),
    [(4, {"cores": 4, "cpulimit": "1.5"}, 1.5), (4, {"cores": 4}, 4), (16, {}, 0), (2, {}, 2)],
)
def test_the_size_of_a_container_in_static_mode(listed, config, cores):
    data = parse_snapshot(cluster([container(100, "pve1", config, maxcpu=listed)]))
    assert static_size(data, data.guests["ct:100"]) == (cores, 4 * GIB)


def holdouts(one, nodes, **keys):
    data = parse_snapshot(cluster([one], nodes, **keys))
    drain = DrainPlanner(data, "migrate", FailoverSettings()).plan("pve1")
    return [(holdout.action, holdout.reason) for holdout in drain.holdouts]


@pytest.mark.parametrize(
    ("memhost", "cache", "fits"), [(0, 0, True), (40, 0, False), (40, 30, True)]
)
def test_room_goes_by_what_a_vm_takes_and_what_zfs_gives_back(memhost, cache, fits):
    one = guest(100, "pve1", maxmem=40 * GIB, memhost=memhost * GIB)
    nodes = [wired("pve1", mem=60 * GIB), wired("pve2", mem=32 * GIB, arcsize=cache * GIB)]
    [(action, reason)] = holdouts(one, nodes, resources=[])
    assert action == ("migrate" if fits else "stop")
    assert ("pve2 would be 10 GiB short of memory" in reason) != fits


def test_a_drain_sends_no_vm_where_it_could_not_come_back_from():
    one = guest(100, "pve1", {"cpu": "host"})
    [(action, reason)] = holdouts(one, [wired("pve1", **cpu(V3)), wired("pve2", **cpu(V4))])
    assert (action, "could not come back" in reason) == ("stop", True)
    newer_kernel = cpu(f"{V3} cpuid_fault", model="A")
    assert holdouts(one, [wired("pve1", **cpu(V3, model="A")), wired("pve2", **newer_kernel)]) == []


@pytest.mark.parametrize(
    ("one", "target", "refusal"),
    [
        (guest(100, "pve1", {"cpu": "host"}), cpu(f"{V3} new_fix", model="A"), None),
        (guest(100, "pve1", {"cpu": "host"}), cpu(V4), None),
        (guest(100, "pve1", {"cpu": "host"}), cpu(V4, "AuthenticAMD"), "processor differs"),
        (container(100, "pve1", {"rootfs": "zfs:subvol-100-disk-0", "parent": "a"}), {}, None),
        (container(100, "pve1", {"rootfs": "thin:vm-100-disk-0", "parent": "a"}), {}, "snapshots"),
        (guest(100, "pve1"), {"inactive_storage": ["nas"]}, "nas is not active on pve2"),
    ],
)
def test_ha_migrate_refuses_no_more_than_it_must(one, target, refusal):
    nodes = [wired("pve1", **cpu(f"{V3} pti", model="A")), wired("pve2", **target), "pve3"]
    with DirectLab(cluster([one], nodes, storage=STORAGE)) as lab:
        result = run_module("ha_migrate", lab, guest=100, node="pve2", check=True, fails=None)
    assert refusal in result["msg"] if refusal else result["changed"]


@pytest.mark.parametrize(
    ("config", "rules"),
    [
        ({"dev0": "/dev/net/tun"}, []),
        ({"dev0": "/dev/ttyUSB0"}, ["pve1"]),
        ({"mp0": "/mnt/pve/nas/media,mp=/media"}, []),
        ({"mp0": "/mnt/pve/nas2/media,mp=/media"}, ["pve1"]),
        ({"mp0": "/srv/gfs,mp=/media"}, ["pve1-pve2"]),
        ({"mp0": "/srv/gfs/a,mp=/media,shared=1"}, ["pve1-pve2"]),
        ({"mp0": "/srv/gfs/scratch/a,mp=/media"}, ["pve1"]),
        ({"lxc": [["lxc.mount.entry", "/srv/gfs/a a none bind"]]}, ["pve1-pve2"]),
    ],
)
def test_apply_confines_only_for_what_other_nodes_lack(config, rules):
    storage = [
        *STORAGE,
        {"storage": "gfs", "type": "dir", "path": "/srv/gfs", "shared": 1, "nodes": "pve1,pve2"},
        {"storage": "scratch", "type": "dir", "path": "/srv/gfs/scratch"},
    ]
    with DirectLab(cluster([container(100, "pve1", config)], resources=[], storage=storage)) as lab:
        result = run_module("policy_apply", lab, policy={"resources": [100]}, check=True)
    assert result["confining_rules"] == [f"evenkeel-only-{nodes}" for nodes in rules]


@pytest.mark.parametrize(("config", "rules"), [({"cpu": "x86-64-v2"}, 0), (GPU, 1)])
def test_apply_reads_mappings_only_for_a_guest_that_uses_one(config, rules):
    data = cluster([guest(100, "pve1", config)], UNLIKE, resources=[], **SURROUNDINGS)
    with DirectLab(data) as lab:
        result = run_module("policy_apply", lab, policy={"resources": [100]}, check=True)
        assert any("/mapping/" in request["path"] for request in lab.requests()) == bool(rules)
    assert len(result["confining_rules"]) == rules


@pytest.mark.parametrize(("home", "refused"), [(V3, True), (V4, False)])
def test_a_returning_vm_is_judged_by_its_processor_like_any_other(home, refused):
    nodes = [wired("pve1", **cpu(V4)), wired("pve2", **cpu(home, model="Home")), "pve3"]
    with DirectLab(cluster([guest(100, "pve1", {"cpu": "host"})], nodes)) as lab:
        session, back = open_session(lab, check=True), {"vm:100": "pve2"}
        with mock.patch.object(migrate._Move, "look", return_value=None):
            stays = migrate.migrate_guests(session, lab.cluster(), back, 60, 1, returning=True)
    assert ["processor differs" in str(why) for why in stays.values()] == [True] * refused


def test_a_bind_mount_of_shared_storage_starts_elsewhere_but_moves_only_if_marked():
    mount = "/mnt/pve/nas/media,mp=/media"
    fit = fit_of(
        container(100, "pve1", {"mp0": mount}), container(101, "pve1", {"mp0": f"{mount},shared=1"})
    )
    assert codes(fit.judge(["ct:100"], "pve2").reasons) == "device"
    assert fit.judge(["ct:100"], "pve2", "cold").fits
    assert fit.judge(["ct:101"], "pve2").fits


def test_storage_that_is_down_on_the_source_stops_only_a_live_move():
    nodes = [wired("pve1", inactive_storage=["nas"]), "pve2", "pve3"]
    fit = fit_of(guest(100, "pve1"), nodes=nodes)
    found = [fit.judge(["vm:100"], "pve2", way).reasons for way in ("live", "restart", "cold")]
    assert list(map(codes, found)) == ["storage-inactive", "", ""]


@pytest.mark.parametrize(
    ("config", "third", "excluded"),
    [
        ({"cpu": "host"}, cpu(V4), True),
        ({"cpu": "x86-64-v3"}, cpu(V2), True),
        ({"cpu": "x86-64-v3"}, cpu(V4), False),
        ({"lock": "backup"}, {"inactive_storage": ["nas"]}, False),
    ],
)
def test_the_rollout_pins_only_for_what_lasts(config, third, excluded):
    nodes = [wired("pve1", **cpu(V3)), wired("pve2", **cpu(V3)), wired("pve3", **third)]
    data = parse_snapshot(cluster([guest(100, "pve1", config)], nodes))
    assert bool(scope_of(data, Policy(), allow_restarts=False).excluded) == excluded


def read(*guests):
    with DirectLab(cluster(list(guests), UNLIKE, **SURROUNDINGS)) as lab:
        snapshot = run_module("cluster_info", lab, gather="details")["snapshot"]
        return snapshot, {request["path"].rpartition("/")[2] for request in lab.requests()}


def test_only_what_guests_need_is_read():
    rare = {"snapshot", "content", "mdev", "custom-cpu-models"}
    assert rare.isdisjoint(read(guest(100, "pve1"))[1])
    config = {
        "parent": "a",
        "hookscript": HOOK,
        "cpu": "custom-a",
        "hostpci0": "mapping=gpu,mdev=q",
    }
    assert rare <= read(guest(100, "pve1", config))[1]


def test_raw_lines_bring_no_secret_into_a_snapshot():
    raw = [
        ["lxc.environment", "KEY=hunter2"],
        ["lxc.mount.entry", "//nas/a mnt cifs password=hunter2 0 0"],
        ["lxc.mount.entry", "/dev/dri dev/dri none bind,create=dir"],
    ]
    one = guest(100, "pve1", {"args": "-object secret,id=a,data=hunter2"})
    snapshot = read(one, container(101, "pve1", {"lxc": raw}))[0]
    assert "hunter2" not in str(snapshot)
    vm, ct = (row["config"] for row in snapshot["guests"])
    assert "args" in vm
    assert ct["lxc"] == [["lxc.mount.entry", "/dev/dri dev/dri none bind"]]
