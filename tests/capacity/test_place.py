"""The place filter and module."""

import pytest
from ansible.errors import AnsibleFilterError

from support.capacity import POLICY, cluster, is_safe, rule, sized, with_new
from support.clusters import GIB, enrolled, node
from support.direct_lab import DirectLab
from support.filters import load_filter
from support.modules import run_module

place = load_filter("place")
FOUR = ("pve1", "pve2", "pve3", "pve4")
SMALL = cluster([sized(100, "pve1", 16, name="db-1", tags="db"), sized(101, "pve2", 8)])
STORAGE = [
    {"storage": "ceph", "type": "rbd", "content": "images"},
    {"storage": "local-lvm", "type": "lvmthin", "content": "images"},
]


def nodes_of(advice):
    return [one["node"] for one in advice["placements"]]


def new(name, memory="4G", **keys):
    return {"name": name, "memory": memory, **keys}


def test_a_guest_goes_where_it_leaves_the_lowest_imbalance():
    advice = place(SMALL, new("web"))
    (placement,) = advice["placements"]
    assert (placement["name"], placement["vmid"], placement["node"]) == ("web", 102, "pve3")
    assert "pve3 leaves the lowest imbalance" in placement["reason"]
    assert advice["unplaced"] == advice["warnings"] == []


def test_safety_goes_before_balance():
    """In basic mode the node with the fewest guests gets the next, however small it is."""
    nodes = [node("pve1", maxmem=128 * GIB), node("pve2", maxmem=128 * GIB), node("pve3")]
    guests = [
        sized(100, "pve1", 40),
        sized(101, "pve2", 4, maxcpu=12, cpu=1),
        sized(102, "pve2", 4),
    ]
    given = cluster(guests, nodes, "basic")
    safe = [name for name in FOUR[:3] if is_safe(with_new(given, name, 30))]
    (placement,) = place(given, new("big", "30G", cpu=0.25), POLICY)["placements"]
    assert "pve3" not in safe
    assert placement["node"] in safe
    assert "The first choice was pve3, but with it there, if pve" in placement["reason"]


def test_where_nothing_fits_each_node_has_its_reason():
    nodes = [node("pve1"), node("pve2", maxcpu=4), node("pve3", status="maintenance"), "pve4"]
    given = cluster([sized(100, "pve1", 40), sized(101, "pve4", 4)], nodes)
    advice = place(given, new("big", "30G", cores=8), POLICY)
    (reasons,) = (one["reasons"] for one in advice["unplaced"])
    assert reasons["pve1"] == "pve1 would be 8 GiB short of memory"
    assert "8 threads" in reasons["pve2"]
    assert reasons["pve3"] == "pve3 is in maintenance"
    assert reasons["pve4"].startswith("if pve4 is lost, ")


def test_a_batch_is_placed_as_a_whole_and_told_in_the_order_given():
    """Largest first, each on the emptiest node, would leave the last one out."""
    given = cluster([], [node(name, maxmem=62 * GIB) for name in ("pve1", "pve2")], qdevice={})
    batch = [new(f"g{n}", f"{gib}G", ha=False) for n, gib in enumerate((20, 30, 20, 30, 20))]
    advice = place(given, batch, POLICY)
    assert [one["name"] for one in advice["placements"]] == [one["name"] for one in batch]
    small, large = set(nodes_of(advice)[::2]), set(nodes_of(advice)[1::2])
    assert len(small) == len(large) == 1
    assert "any one of pve1 and pve2 is not survived even now" in advice["warnings"][0]


def test_the_policys_rules_apply_to_new_guests():
    apart = {"name": "db", "affinity": "negative", "resources": "tag:db"}
    together = {"name": "erp", "affinity": "positive", "resources": ["erp-1", "erp-2"]}
    near = {"name": "near", "resources": "pool:edge", "nodes": ["pve1"]}
    given = cluster([sized(100, "pve4", 1, name="db-1", tags="db"), sized(101, "pve1", 9)], FOUR)
    batch = [new("erp-1"), new("erp-2"), new("edge", pool="edge"), new("db-2", tags="db")]
    erp1, erp2, edge, db = nodes_of(place(given, batch, {"rules": [apart, together, near]}))
    assert (erp1, edge) == (erp2, "pve1")
    assert db != "pve4"

    batch = [new(f"db-{n}", tags="db") for n in range(2, 7)]
    advice = place(given, batch, {"rules": [apart]})
    assert len({*nodes_of(advice), "pve4"}) == len(advice["placements"]) + 1 == 3
    stranded, *too_many = (" ".join(one["reasons"].values()) for one in advice["unplaced"])
    assert "the rules leave" in stranded
    assert [text.count("the policy cannot be applied with it") for text in too_many] == [4, 4]


def test_it_warns_when_the_answer_rests_on_a_policy_that_is_not_applied():
    (warning,) = place(SMALL, new("web"), {"crs": {"mode": "dynamic"}})["warnings"]
    assert "once `apply` has run" in warning
    applied = {"crs": {"mode": "static"}, "resources": [{"guests": "all"}]}
    assert place(SMALL, new("web"), applied)["warnings"] == []
    balancer_off = {"crs": {"auto_rebalance": True, "threshold": 12}}
    assert place(SMALL, new("web"), balancer_off)["warnings"] == []


def test_it_warns_of_a_need_that_cannot_be_checked():
    given = cluster([], [node(name, bridges=["vmbr0"]) for name in FOUR[:3]])
    assert place(given, new("web", config={"net0": "bridge=vmbr0"}))["warnings"] == []
    (warning,) = place(given, new("web", config={"net0": "bridge=vmrb0"}))["warnings"]
    assert "net0 uses vmrb0" in warning


def test_a_spread_goes_before_balance():
    guests = [sized(100, "pve1", 1, tags="web"), sized(101, "pve3", 20), sized(102, "pve4", 24)]
    policy = {
        "zones": {"a": ["pve1", "pve2"], "b": ["pve3", "pve4"]},
        "spread": [{"name": "web", "guests": "tag:web"}],
    }
    batch = [new(f"web-{n}", "1G", tags="web") for n in range(3)]
    advice = place(cluster(guests, FOUR), batch, policy)
    assert sorted(nodes_of(advice)) == ["pve2", "pve3", "pve4"]
    assert "Spread web had 0 members in b" in advice["placements"][0]["reason"]
    assert nodes_of(place(cluster(guests, FOUR), batch[0] | {"ha": False}, policy)) == ["pve3"]
    policy["zones"]["a"].remove("pve1")
    (advice,) = place(cluster(guests[1:], FOUR), batch[0] | {"memory": "2G"}, policy)["placements"]
    assert advice["node"] == "pve2"


def test_storage_must_have_the_space_and_let_ha_recover_the_guest():
    free = {"ceph": 100 * GIB, "local-lvm": 100 * GIB}
    given = cluster([], [node(name, storage_free=free) for name in FOUR[:3]], storage=STORAGE)

    def ask(storage, **keys):
        return place(given, [new(name, disk=60, storage=storage, **keys) for name in "ab"])

    assert set(ask("ceph")["unplaced"][0]["reasons"].values()) == {
        "the storage ceph has only 40 GiB free"
    }
    assert len(set(nodes_of(ask("local-lvm", ha=False)))) == 2
    assert "on the local storage local-lvm" in ask("local-lvm")["unplaced"][0]["reasons"]["pve1"]
    unread = place(SMALL, new("a", disk="1T", storage="ceph"))
    assert unread["warnings"] == [
        "The free space of ceph is unknown, and was not checked.",
        "Check by hand, or for a typing error: scsi0 is on the storage ceph, which was not read.",
    ]


def test_mapped_devices_are_counted_for_the_guest_and_for_its_recovery():
    entries = [f"node={name},path=0000:01:00.0" for name in FOUR[:3]]
    given = cluster([], mappings={"pci": [{"id": "gpu", "map": entries}]})
    batch = [new(name, config={"hostpci0": "mapping=gpu"}, ha=False) for name in "abcd"]
    assert sorted(nodes_of(place(given, batch))) == list(FOUR[:3])
    protected = place(given, [{**one, "ha": True} for one in batch])
    assert len(protected["placements"]) < 3
    assert "cannot start" in str(protected["unplaced"])


def test_a_stored_rule_that_strands_a_guest_already_does_not_stop_the_advice():
    guest = sized(100, "pve1", 4)
    given = cluster([guest], rules=[rule("only", [guest], nodes="pve1", strict=1)])
    advice = place(given, new("web"))
    assert nodes_of(advice) == ["pve2"]
    assert "pve1 is not survived even now" in advice["warnings"][0]


def test_the_other_guests_of_a_loss_that_strands_one_keep_their_room_while_that_can_be():
    guests = [sized(100, "pve1", 1), sized(101, "pve1", 40), sized(102, "pve3", 30)]
    rules = [rule("only", guests[:1], nodes="pve1", strict=1)]
    rules.append(rule("near", guests[1:2], nodes="pve1:2,pve2:1"))
    given = cluster(guests, rules=rules, resources=enrolled(guests[:2]))
    # pve2 is empty, but vm:101 needs 40 of its 62 GiB when pve1 is lost.
    for memory, best in {"20G": "pve2", "30G": "pve3", "50G": "pve2"}.items():
        assert nodes_of(place(given, new("a", memory, ha=False), POLICY)) == [best]


@pytest.mark.parametrize("memory", ["16 GB", "16g", " 16 GiB", 16384, "16384", "16384M"])
def test_a_size_may_be_typed_in_many_ways(memory):
    assert place(SMALL, [new("a", "47G"), new("b", memory)]) == place(
        SMALL, [new("a", "47G"), new("b", "16G")]
    )


@pytest.mark.parametrize(
    ("guests", "told"),
    [
        (new("a", 0), r"guests\[0\].memory: a size of 0"),
        (new("a", "0G"), "holds nothing"),
        (new("a", 16), "a number alone is MiB"),
        (new("a", 16 * GIB), "a number alone is MiB"),
        (new("a", "-1G"), "expected a size"),
        (new("a", cores=0), "cores: expected a whole number from 1"),
        (new("a", cpu="host"), "A CPU type belongs under `config`"),
        (new("a", disk=10), "`storage` is missing"),
        (new("a", storage="cehp"), "Did you mean 'ceph'"),
        (new("a", config={"cores": "many"}), "config: expected keys and values"),
        (new("a", vmid=100), r"vm:100 \(db-1\) exists already"),
        ({"name": "a", "memroy": "1G"}, "Did you mean 'memory'"),
        ([new("a"), new("a")], "the name 'a' is given twice"),
        (["web"], "expected keys such as name"),
        ([new("a")] * 100_000, "100,000 new guests are more than the limit of 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(guests, told):
    with pytest.raises(AnsibleFilterError, match=told):
        place(SMALL | {"storage": STORAGE}, guests)


def test_the_module_reads_the_live_cluster_and_writes_nothing():
    with DirectLab(SMALL | {"storage": STORAGE}) as lab:
        one = run_module("place", lab, guests=new("web", disk=100, storage="ceph"))
        again = run_module("place", lab, guests=new("db-1"))
        full = run_module("place", lab, guests=new("web", disk="9T", storage="ceph"))
        assert lab.writes() == []
    assert (one["node"], one["vmid"], one["changed"], one["warnings"]) == ("pve3", 102, False, [])
    assert (again["node"], again["placements"][0]["reason"]) == ("pve1", "It exists already.")
    assert "node" not in full
    assert "pve1: the storage ceph has only 3072 GiB free" in full["warnings"][0]
