import pytest

from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.audit.checks.zones import (
    zone_findings,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.planner import failover_check
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.planner import plan as planner
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.planner.position import (
    PlanOptions,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import EvenkeelError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.scheduler.forecast import forecast
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.plugin_utils._filters import wanted_cluster
from support.clusters import GIB, ct, enrolled, node, stopped, vm
from support.spreads import NODES, POLICY, ZONES, web_servers, zone_rules, zoned


def spread(**keys):
    return {**POLICY, "spread": [{**POLICY["spread"][0], **keys}]}


def homes(cluster):
    return {name: sorted(rule.resources) for name, rule in cluster.rules.items()}


def evened(cluster, policy=POLICY, **options):
    plan = plan_moves(cluster, policy, target=100, **options)
    return plan, list(plan["spreads"][0]["after"].values())


def with_status(status, *names):
    return [node(name, status=status) if name in names else name for name in NODES]


def test_a_spread_becomes_one_soft_rule_for_each_zone_and_moves_nobody():
    want = wanted_cluster(zoned(web_servers(1, 2, 0)), POLICY)
    assert homes(want) == {"spread-web-a": ["vm:100"], "spread-web-b": ["vm:200", "vm:201"]}
    rule = want.rules["spread-web-b"]
    assert (rule.nodes, bool(rule.strict)) == ({"pve3": 0, "pve4": 0}, False)
    assert not forecast(want).moves
    assert (
        wanted_cluster(zoned(web_servers(1, 2, 0)), spread(strict=True))
        .rules["spread-web-b"]
        .strict
    )


def test_a_member_keeps_its_zone_and_a_newcomer_gets_the_one_where_it_is():
    guests = web_servers(1, 1, 0)
    now = [{**guests[0], "node": "pve3"}, guests[1], vm(300, "pve5", tags="web")]
    want = wanted_cluster(zoned(now, rules=zone_rules(guests)), POLICY)
    assert list(homes(want).values()) == [["vm:100"], ["vm:200"], ["vm:300"]]


def test_a_node_that_changes_zone_takes_its_members_along_and_nobody_moves():
    guests = web_servers(2, 1, 0)
    policy = {**POLICY, "zones": {**ZONES, "a": ["pve1"], "b": ["pve2", "pve3", "pve4"]}}
    want = wanted_cluster(zoned(guests, rules=zone_rules(guests)), policy)
    assert homes(want) == {"spread-web-a": ["vm:100"], "spread-web-b": ["vm:101", "vm:200"]}
    assert not forecast(want).moves


def test_a_rule_that_was_switched_off_pulls_nobody_back():
    guests = web_servers(2, 0, 0)
    rules = [{**row, "disable": 1} for row in zone_rules(guests)]
    want = wanted_cluster(zoned([guests[0], {**guests[1], "node": "pve3"}], rules=rules), POLICY)
    assert homes(want) == {"spread-web-a": ["vm:100"], "spread-web-b": ["vm:101"]}


def test_a_member_whose_name_an_outage_hides_keeps_its_zone():
    guests = web_servers(1, 1, 1)
    lost = {"vmid": 100, "type": "qemu", "node": "pve1", "status": "unknown"}
    cluster = zoned(guests, with_status("offline", "pve1"), rules=zone_rules(guests))
    want = wanted_cluster({**cluster, "guests": [lost, *guests[1:]]}, spread(guests=["web-*"]))
    assert homes(want)["spread-web-a"] == ["vm:100"]


def test_a_guest_that_is_no_longer_selected_leaves_its_rule():
    guests = web_servers(1, 2, 0)
    want = wanted_cluster(zoned(guests, rules=zone_rules(guests)), spread(exclude=[100, 201]))
    assert homes(want) == {"spread-web-b": ["vm:200"]}


def rule(name, members, **keys):
    kind = "node-affinity" if "nodes" in keys else "resource-affinity"
    return {"rule": name, "type": kind, "resources": members, **keys}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rules": [rule("gpu", "vm:100", nodes="pve1")]}, "clashes with rule gpu over vm:100"),
        (
            {"rules": [rule("far", "vm:100,vm:101,vm:102", affinity="negative")]},
            "rule far .* more guests are kept apart than their zones have nodes",
        ),
        ({"rules": [rule("spread-web-a", "vm:200", nodes="pve1")]}, "which is taken"),
        ({"resources": []}, "only HA resources can be in a rule"),
    ],
)
def test_a_clash_is_explained(keys, message):
    with pytest.raises(EvenkeelError, match=message):
        wanted_cluster(zoned(web_servers(3, 1, 0), **keys), POLICY)


def test_a_member_outside_every_zone_is_explained():
    with pytest.raises(EvenkeelError, match="pve7 is in no zone"):
        wanted_cluster(zoned([vm(100, "pve7", tags="web")], [*NODES, "pve7"]), POLICY)


@pytest.mark.parametrize(
    ("counts", "moves"),
    [((2, 4, 7), 2), ((4, 4, 5), 0), ((9, 0, 0), 6), ((0, 1, 2), 1), ((6, 0, 6), 4)],
)
def test_a_skew_takes_the_fewest_moves(counts, moves):
    plan, after = evened(zoned(web_servers(*counts)))
    assert (plan["migrations"], max(after) - min(after) <= 1) == (moves, True)


def test_stopped_guests_do_not_count():
    guests = [stopped(g) if g["vmid"] > 302 else g for g in web_servers(2, 3, 7)]
    assert evened(zoned(guests))[0]["moves"] == []


def test_it_waits_while_the_emptier_zone_has_no_room():
    ballast = [ct(900, "pve1", mem=54 * GIB), ct(901, "pve2", mem=54 * GIB)]
    plan, after = evened(zoned([*web_servers(2, 4, 7), *ballast]))
    assert after == [2, 4, 7]
    assert plan["obstacles"][0].startswith("Spread web waits at a 2, b 4, c 7:")
    assert "beyond 90 % of its memory" in plan["obstacles"][0]


def test_pins_and_the_cap_hold_for_a_spread_too():
    plan, after = evened(zoned(web_servers(2, 4, 7)), protected=["300-305"])
    assert (plan["moves"][0]["sid"], after) == ("vm:306", [3, 4, 6])
    assert "is protected" in plan["obstacles"][0]
    plan, after = evened(zoned(web_servers(2, 4, 7)), max_moves=1)
    assert after == [3, 4, 6]
    assert "cap of 1 migration" in plan["obstacles"][0]


@pytest.mark.parametrize("status", ["offline", "maintenance"])
def test_an_outage_or_a_drain_rehomes_nobody(status):
    guests = web_servers(3, 3, 3)
    now = [{**g, "node": "pve3"} if g["vmid"] < 200 else g for g in guests]
    cluster = zoned(now, with_status(status, "pve1", "pve2"), rules=zone_rules(guests))
    assert evened(cluster)[0]["moves"] == []


def test_without_failback_those_that_an_outage_displaced_are_brought_home():
    guests = web_servers(3, 3, 3)
    now = [{**g, "node": "pve3"} if g["vmid"] < 200 else g for g in guests]
    resources = [{**row, "failback": 0} for row in enrolled(guests)]
    plan, after = evened(zoned(now, rules=zone_rules(guests), resources=resources))
    assert sorted(move["sid"] for move in plan["moves"]) == ["vm:100", "vm:101", "vm:102"]
    assert after == [3, 3, 3]


def test_a_spread_across_nodes_is_soft():
    guests = [vm(100 + index, "pve1", tags="web") for index in range(4)]
    cluster, policy = zoned(guests, NODES[:3]), {"spread": spread(across="nodes")["spread"]}
    assert sorted(evened(cluster, policy)[1]) == [1, 1, 2]
    assert forecast(wanted_cluster(cluster, policy), lose=["pve1"]).recovery == []


def test_moves_for_load_stay_within_the_zone():
    guests = [
        {**g, "node": "pve1", "cpu": 1} if g["vmid"] < 200 else g for g in web_servers(2, 2, 2)
    ]
    assert [move["target"] for move in plan_moves(zoned(guests), POLICY, target=1)["moves"]] == [
        "pve2"
    ]


def test_a_group_changes_zone_as_one():
    together = rule("pair", "vm:100,vm:102", affinity="positive")
    plan, after = evened(zoned(web_servers(4, 0, 2), rules=[together]), protected=[101, 103])
    assert (plan["moves"][0]["with"], after) == (["vm:102"], [2, 2, 2])


def findings(cluster, policy=POLICY):
    found = zone_findings(wanted_cluster(cluster, policy), parse_policy(policy))
    return [(one.id, one.severity, one.subjects[0], one.data.get("question")) for one in found]


def test_zone_skew():
    assert findings(zoned(web_servers(2, 2, 4))) == [("zone-skew", "warning", "web", None)]
    assert findings(zoned(web_servers(2, 2, 3))) == []


ROOMS = {"a": ZONES["a"], "b": ZONES["b"]}
CONNECTED = {"State": "Connected"}


@pytest.mark.parametrize(
    ("zones", "qdevice", "expected"),
    [
        (ROOMS, {}, {"a": "warning", "b": "warning"}),
        (ROOMS, CONNECTED, {"a": "unknown", "b": "unknown"}),
        (ROOMS, None, {"a": "unknown", "b": "unknown"}),
        ({**ROOMS, "office": ["qdevice"]}, CONNECTED, {}),
        ({**ROOMS, "office": ["QDevice"]}, None, {}),
        ({**ROOMS, "office": ["qdevice"]}, {}, {"a": "warning", "b": "warning"}),
        ({**ROOMS, "a": [*ZONES["a"], "qdevice"]}, CONNECTED, {"a": "warning"}),
    ],
)
def test_zone_loss_quorum(zones, qdevice, expected):
    found = findings(zoned(web_servers(1, 1, 0), NODES[:4], qdevice=qdevice), {"zones": zones})
    assert found == [("zone-loss", how, zone, "quorum") for zone, how in expected.items()]


def test_zone_loss_placement():
    found = findings(zoned(web_servers(1, 1, 0)), spread(strict=True))
    assert found == [("zone-loss", "warning", zone, "placement") for zone in "ab"]


@pytest.mark.parametrize(
    ("size", "expected"), [(40, [("zone-loss", "warning", "a", "memory")]), (24, [])]
)
def test_zone_loss_memory(size, expected):
    guests = [
        vm(100, "pve1", maxmem=size * GIB),
        *(ct(200 + n, NODES[n], mem=30 * GIB) for n in range(2, 6)),
    ]
    assert findings(zoned(guests, resources=enrolled(guests[:1])), {"zones": ZONES}) == expected


def test_members_outside_ha_count_and_are_named_as_the_cause():
    cluster = parse_snapshot(zoned(web_servers(0, 0, 3), resources=[]))
    limits = PlanOptions(target=100, include_unmanaged=True)
    planned = planner.plan_moves(cluster, parse_policy(POLICY), limits)
    assert not planned.moves
    assert "vm:300 (web-3-0) cannot be held by spread web yet" in planned.obstacles[0]


@pytest.mark.parametrize("work", [10**7, 1], ids=["each move checked", "the end first"])
def test_a_spread_waits_rather_than_spend_the_room_for_failover(monkeypatch, work):
    monkeypatch.setattr(failover_check, "_WORK", work)
    small = [vm(100 + n, "pve2", tags="web", maxmem=6 * GIB, mem=6 * GIB) for n in range(3)]
    cluster = zoned([*small, vm(200, "pve1", maxmem=58 * GIB, mem=30 * GIB)], NODES[:3])
    policy = {"spread": spread(across="nodes")["spread"]}
    assert evened(cluster, policy, protect_failover=False)[1] == [1, 1, 1]
    plan, after = evened(cluster, policy)
    assert after == [0, 3, 0]
    assert "no longer survive the loss of pve1" in plan["obstacles"][0]
