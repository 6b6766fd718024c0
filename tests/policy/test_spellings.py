"""Values as people type them give the same result, or a message that names the cause."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import (
    draft_policy,
    parse_policy,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.quiet_hours import covers
from support.clusters import node, vm
from support.policies import ALL_ENROLLED, GUESTS, cluster, refusal, wanted

PLAIN = cluster()
NODES = [node("pve1", ip="192.0.2.1"), node("pve2", ip="2001:db8::2"), node("pve3"), node("Big")]
ENROLLED = cluster(nodes=NODES, resources=ALL_ENROLLED)


def ids(guests, **keys):
    resources = wanted(PLAIN, {"resources": [{"guests": guests, **keys}]}).resources
    return sorted(int(sid[3:]) for sid in resources)


def rule(**keys):
    return wanted(ENROLLED, {"rules": [{"name": "r1", "resources": [100, 101], **keys}]}).rules[
        "r1"
    ]


def crs(value):
    return wanted(PLAIN, {"crs": value}).crs.stored


@pytest.mark.parametrize(
    "typed",
    [
        *(100, "100", "vm:100", "VM:100", "qemu:100", "qemu/100", "vm: 100", {"vm": 100}, " 100 "),
        *(
            "0100",
            "\uff11\uff10\uff10",
            100.0,
            "db-1",
            "DB-1",
            "db\u20131",
            "name:db-1",
            [[100]],
            [100, "vm:100", ""],
        ),
    ],
)
def test_one_guest(typed):
    assert ids(typed) == [100]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((typed, [200]) for typed in ("ct:200", "lxc:200", "lxc/200", {"CT": "200"}, "ct:1-999")),
        *(
            (typed, [100, 101])
            for typed in ("100,101", "100, 101", "100 101", "100;101", "100\n101")
        ),
        *((typed, [100, 101]) for typed in ("100-101", "100 - 101", "vm:100-vm:101", "100..101")),
        *((typed, [100, 101]) for typed in ("db-*", "db-[12]", "tag:db", {"tag": "db"}, "Tag: DB")),
        ("tag:prod", [100, 101, 104]),
        ("tag:group+worker", [102]),
        ({"tags": "db;edge"}, [100, 101, 102]),
        ("pool:web", [102, 103]),
        ("ALL", [100, 101, 102, 103, 104, 200]),
        ("200-9999", [200]),
        ({"query": "[?maxcpu > `4`]"}, [102]),
        ({"query": "[?contains(tags, 'db')].vmid"}, [100, 101]),
        ({"query": "[?node=='pve3'].name"}, [103, 200]),
        ({"query": "max_by(@, &maxcpu)"}, [102]),
        ("query: [?type == 'lxc'].sid", [200]),
    ],
)
def test_selectors(typed, expected):
    assert ids(typed) == expected


def test_exclude_and_optional():
    assert ids("tag:prod", exclude="scratch-1") == [100, 101]
    assert ids(["tag:none", 100], exclude="nobody", optional="yes") == [100]


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("bd-1", "resources[0].guests: 'bd-1' matches no guest. Did you mean 'db-1'?"),
        ("tag:prd", "Did you mean 'tag:prod'?"),
        ("tag:db;edge", "Did you mean 'tag:edge'?"),
        ("tga:prod", "Did you mean 'tag'?"),
        (106, "The nearest id is vm:104 (scratch-1)"),
        ("ct:100", "100 is a VM. Write vm:100"),
        ("golden", "is a template"),
        (9000, "is a template"),
        ("101-100", "runs backwards"),
        ("1-999999999", "wider than the limit"),
        *((empty, "the list is empty") for empty in ([""], [], " ", ",")),
        (True, "Put it in quotes"),
        ({"query": "[?nod=='pve1']"}, "Did you mean 'node'?"),
        ({"query": '[?node=="pve1"]'}, "single quotes"),
        ({"query": "[?vmid=='100']"}, "Numbers go in backticks"),
        ({"query": "[].max-restart"}, "is not JMESPath"),
        ({"query": "node=='pve1'"}, "Write a filter"),
        ({"query": "[?contains(pool, 'w')]"}, "A guest may lack a key"),
    ],
)
def test_mistaken_selectors(typed, told):
    assert told in refusal(PLAIN, {"resources": [{"guests": typed}]})


def test_a_shared_name_lists_the_ids_even_when_optional():
    twins = cluster([*GUESTS, vm(150, "pve1", name="db-1")])
    entry = {"guests": "db-1", "optional": True}
    assert "vm:100 and vm:150" in refusal(twins, {"resources": [entry]})


@pytest.mark.parametrize(
    "typed",
    [
        "pve1:2,pve2",
        "pve2:0 pve1: 2",
        ["pve1:2", "pve2"],
        {"pve1": "2", "pve2": None},
        [{"pve1": 2}, "pve2"],
        {"pve1:2": None, "pve2": None},
        "PVE1:2;pve2.example.com",
        ["192.0.2.1:2", "2001:db8::2"],
    ],
)
def test_nodes(typed):
    assert rule(nodes=typed).nodes == {"pve1": 2, "pve2": 0}


def test_a_node_keeps_the_case_that_proxmox_gives_it():
    assert rule(nodes="big").nodes == {"Big": 0}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((typed, False) for typed in (0, "0", False, "false", "OFF", "no")),
        *((typed, True) for typed in (1, "1", True, "True", "on", " yes ")),
    ],
)
def test_booleans_and_their_old_names(typed, expected):
    def resource(**keys):
        return wanted(PLAIN, {"resources": [{"guests": 100, **keys}]}).resources["vm:100"]

    assert resource(**{"auto-rebalance": typed}).auto_rebalance is expected
    assert resource(nofailback=typed).failback is not expected
    assert bool(rule(nodes="pve1", restricted=typed).strict) is expected
    assert rule(nodes="pve1", disable=typed).enabled is not expected


@pytest.mark.parametrize(
    ("typed", "stored"),
    [(20, "20"), ("80%", "80"), ("25.5", "25.5"), ("20 %", "20"), ("020", "20"), ("0.3%", "0.3")],
)
def test_percent(typed, stored):
    assert crs({"threshold": typed})["ha-auto-rebalance-threshold"] == stored


@pytest.mark.parametrize("key", ["threshold", "margin"])
def test_a_fraction_is_refused_with_its_likely_meaning(key):
    assert "Write 30 for 30 %" in refusal(PLAIN, {"crs": {key: 0.3}})


@pytest.mark.parametrize("typed", [6, "6", "60s", "1m", "6 rounds"])
def test_hold_time(typed):
    assert crs({"hold-duration": typed})["ha-auto-rebalance-hold-duration"] == "6"


@pytest.mark.parametrize(
    "typed",
    ["dynamic", "ha=dynamic", {"mode": "Dynamic"}, {"MODE": "dynamic-load"}, {"ha": "dynamic"}],
)
def test_mode(typed):
    assert crs(typed) == {"ha": "dynamic"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((word, "positive") for word in ("Positive", "affinity", "keep together")),
        *((word, "negative") for word in ("negative", "anti-affinity", "Keep Separate", "apart")),
    ],
)
def test_affinity(typed, expected):
    assert rule(affinity=typed).affinity == expected


@pytest.mark.parametrize("key", ["ha_state", "state", "hastate"])
@pytest.mark.parametrize("typed", ["started", "enabled", "Running"])
def test_state(key, typed):
    want = wanted(PLAIN, {"resources": [{"guests": 104, key: typed, "max-restart": "3"}]})
    assert (want.resources["vm:104"].state, want.resources["vm:104"].max_restart) == ("started", 3)


@pytest.mark.parametrize(
    ("policy", "told"),
    [
        ({"crs": "scheduling=static"}, "Did you mean 'mode'?"),
        ({"crs": {"hold_duration": "25s"}}, "Write 2 or 3"),
        ({"crs": {"threshold": 101}}, "from 0 to 100"),
        ({"crs": {"threshold": "25,5"}}, "got '25,5'"),
        ({"crs": {"auto-rebalance": 1, "auto_rebalance": 0}}, "given twice"),
        ({"threshold": 20}, "It belongs under `crs`"),
        ({"resources": [{"guests": 100, "group": "prod"}]}, "Rules replaced HA groups"),
        ({"rules": [{"name": "1st"}]}, "beginning with a letter"),
        ({"rules": [{"name": "aa"}, {"name": "aa"}]}, "first in rules[0]"),
        ({"rules": [{"name": "aa", "nodes": [""]}]}, "the list is empty"),
        ({"rules": [{"name": "aa", "nodes": "pve1:1,pve1:2"}]}, "two priorities"),
        ({"rollout": {"observe": 24}}, "with its unit"),
        ({"failover": {"host_reserve": 4}}, "with its unit"),
        ({"quiet_hours": [1320]}, "as a period"),
        ({"probes": [{"guests": 100, "url": "http://{nmae}/"}]}, "Did you mean 'name'?"),
        ({"probes": [{"guests": 100}]}, "either `url`, or `port`"),
        ({"spread": [{"name": "web", "guests": "all"}]}, "no `zones`"),
        ({"accept": [{"finding": "clock-skew"}]}, "`reason` is missing"),
        ({"format": 2}, "Upgrade evenkeel.pve"),
        ("policy.yml", "evenkeel_policy_file"),
        ({"rules": [{"name": "aa"}] * 5001}, "limit of 5,000"),
    ],
)
def test_mistakes_that_need_no_cluster(policy, told):
    with pytest.raises(InputError) as caught:
        parse_policy(policy)
    assert told in str(caught.value)


def test_all_mistakes_come_at_once_with_place_and_nearest_match():
    policy = {
        "crs": {"treshold": 20},
        "resources": [{"guests": "all"}, {"guests": ["wbe-1"], "exclude": "dsn", "failbak": False}],
        "rules": [{"name": "r1", "resources": [100], "nodes": ["pvee1"], "strict": "maybe"}],
        "zones": {"a": ["pve9"]},
        "rollout": {"pilot": "tag:egde"},
    }
    with pytest.raises(InputError) as caught:
        wanted(PLAIN, policy)
    found = {problem.split(": ")[0]: problem for problem in caught.value.problems}
    expected = {
        "crs": "'threshold'?",
        "resources[1]": "'failback'?",
        "resources[1].guests": "'web-1'?",
        "resources[1].exclude": "'dns'?",
        "rules[0].strict": "true or false",
        "rules[0].nodes": "'pve1'?",
        "zones.a": "no node 'pve9'",
        "rollout.pilot": "'tag:edge'?",
    }
    assert found.keys() == expected.keys()
    assert all(expected[place] in problem for place, problem in found.items()), found


def test_a_modules_options_are_named_without_a_place_in_a_policy():
    [mistake] = draft_policy({"resources": [{"guests": 100, "failback": "x"}]}, bare=True).mistakes
    assert mistake.startswith("failback: ")


def test_the_sections_that_proxmox_does_not_store():
    policy = parse_policy(
        """
        zones: {room-a: "pve1, pve2", office: QDevice}
        spread: {name: web, guests: "pool:web", across: Node}
        probes: [{guests: db-1, port: "5432"}, {guests: db-2, tcp: "[::1]:22", timeout: 2s}]
        quiet_hours: ["Fri 22:00 - 06:00"]
        rollout: {observe: 1h 30m, max_migrations_per_hour: "6"}
        failover: {memory_basis: Used, host_reserve: 4 GiB}
        accept: [{finding: Clock_Skew, reason: known, subjects: pve1}]
        """
    )
    assert policy.zones == {"room-a": ("pve1", "pve2"), "office": ("qdevice",)}
    assert policy.spread[0].across == "nodes"
    probes = [(probe.host, probe.port, probe.timeout) for probe in policy.probes]
    assert probes == [("{name}", 5432, 5), ("::1", 22, 2)]
    assert [covers(policy.quiet_hours, day, 5 * 60) for day in (4, 5)] == [False, True]
    assert (policy.rollout.observe, policy.rollout.max_migrations_per_hour) == (5400, 6)
    assert (policy.failover.memory_basis, policy.failover.host_reserve) == ("used", 4 * 2**30)
    assert (policy.accept[0].finding, policy.accept[0].subjects) == ("clock-skew", ("pve1",))
