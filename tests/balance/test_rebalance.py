"""The rebalance module against the lab."""

import json
from pathlib import Path

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    NodeWork,
    Notes,
    Pause,
    Rollout,
    Stop,
    write_notes,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.run_id import run_of
from support.clusters import enrolled, snapshot, stopped, vm
from support.modules import run_module
from support.spreads import POLICY, ZONES, web_servers, zone_rules, zoned

ON = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 100}


def crowded(count=3, **keys):
    """Two moves level it."""
    guests = [vm(100 + index, "pve1", name=f"app-{index}") for index in range(count)]
    return snapshot(guests, **{"crs": ON, "resources": enrolled(guests), **keys})


@pytest.fixture
def rebalance(tmp_path):
    def run(lab, **params):
        params = {"settle": 0, **params}
        return run_module("rebalance", lab, output_dir=tmp_path, cluster_label="lab", **params)

    return run


@pytest.fixture
def section(tmp_path):
    return lambda: json.loads((tmp_path / "lab/report.json").read_text())["rebalance"]


def places(lab):
    return {sid: guest.node for sid, guest in lab.cluster().guests.items()}


def migrations(lab):
    return [task for task in lab.tasks() if task["type"] == "qmigrate"]


def by_zone(lab):
    nodes = [guest.node for guest in lab.cluster().guests.values() if guest.running]
    return [sum(map(nodes.count, zone)) for zone in ZONES.values()]


def homes(lab):
    return {sid: rule.name[-1] for rule in lab.cluster().rules.values() for sid in rule.resources}


def put_note(lab, entry, **options):
    lab.put("/cluster/options", description=write_notes("", Notes().put(entry)), **options)


def assert_untouched(lab):
    cluster = lab.cluster()
    assert (cluster.crs.auto_rebalance, cluster.notes) == (True, Notes())


def test_check_mode_recommends_and_writes_nothing(start_lab, rebalance, section):
    lab = start_lab(crowded())
    result = rebalance(lab, check=True)
    assert (len(result["moves"]), result["changed"], result["reached"]) == (2, True, True)
    assert json.loads(Path(result["plan_file"]).read_text()) == result["plan"]
    assert len(section()["steps"][1]["tables"][0]["rows"]) == 2
    assert not rebalance(lab, level="Recommend")["changed"]
    assert lab.writes() == []


def test_it_moves_one_at_a_time_with_the_balancer_paused(start_lab, rebalance, section):
    lab = start_lab(crowded(lab={"migration_seconds": 40}), stepped=True)
    result = rebalance(lab, settle="20s")
    assert sorted(places(lab).values()) == ["pve1", "pve2", "pve3"]
    assert (result["changed"], result["reached"], len(result["moves"])) == (True, True, 2)
    first, second = sorted(migrations(lab), key=lambda task: task["starttime"])
    assert second["starttime"] >= first["endtime"] + 20
    pause, *moves, resume = lab.changes()
    assert "ha-auto-rebalance=0" in pause["params"]["crs"]
    assert '"owner": "rebalance"' in pause["params"]["description"]
    assert [move["path"].rpartition("/")[2] for move in moves] == ["migrate", "migrate"]
    assert "ha-auto-rebalance=1" in resume["params"]["crs"]
    assert_untouched(lab)
    assert section()["steps"][-1]["notes"] == result["decisions"]


def test_a_spread_of_2_4_7_ends_4_4_5_in_two_moves_and_stays_so(start_lab, rebalance):
    guests = [*web_servers(2, 4, 7), *(stopped(vm(150 + n, "pve1", tags="web")) for n in range(5))]
    lab = start_lab(zoned(guests, rules=zone_rules(guests), crs=ON), stepped=True)
    rebalance(lab, policy=POLICY)
    assert (by_zone(lab), len(migrations(lab))) == ([4, 4, 5], 2)
    assert all(node in ZONES[homes(lab)[sid]] for sid, node in places(lab).items())

    writes = len(lab.writes())
    assert not rebalance(lab, policy=POLICY, quiet_period=0)["changed"]
    assert not run_module("ha_policy", lab, policy=POLICY)["changed"]
    assert len(lab.writes()) == writes

    eager = (
        "ha=dynamic,ha-auto-rebalance=1,ha-auto-rebalance-threshold=1,ha-auto-rebalance-margin=1"
    )
    lab.put("/cluster/options", crs=eager)
    lab.rounds(120)
    assert by_zone(lab) == [4, 4, 5]
    assert run_module("crs_observe", lab, since="2h")["indicators"]["bounces"] == 0


def test_a_strict_spread_that_was_never_applied_and_has_no_failback(start_lab, rebalance):
    guests = web_servers(0, 1, 2)
    resources = [{**row, "failback": 0} for row in enrolled(guests)]
    lab = start_lab(zoned(guests, resources=resources), stepped=True)
    rebalance(lab, policy={**POLICY, "spread": [{**POLICY["spread"][0], "strict": True}]})
    assert (by_zone(lab), sorted(homes(lab).values())) == ([1, 1, 1], ["a", "b", "c"])


def probed(lab, policy=None):
    return {**(policy or {}), "probes": [{"guests": ["all"], "url": lab.probe_url}]}


def test_an_unhealthy_guest_goes_back_to_its_node_and_zone(start_lab, rebalance, section):
    guests = web_servers(2, 4, 7)
    lab = start_lab(zoned(guests, rules=zone_rules(guests), crs=ON), stepped=True)
    before = places(lab), homes(lab)
    first = rebalance(lab, policy=POLICY, check=True)["moves"][0]
    lab.event(f"guest-unhealthy {first['sid'][3:]} {first['target']}")
    result = rebalance(lab, policy=probed(lab, POLICY), fails=True)
    assert (result["moved_back"], result["changed"]) == ([first["sid"]], True)
    assert "where its probe passes" in result["msg"]
    assert (places(lab), homes(lab)) == before
    there, back = sorted(migrations(lab), key=lambda task: task["starttime"])
    assert back["starttime"] - there["endtime"] >= 300
    assert_untouched(lab)
    assert section()["steps"][-1]["status"] == "failed"


def test_a_guest_that_recovers_within_the_limit_stays(start_lab, rebalance):
    lab = start_lab(crowded(), stepped=True)
    lab.event("when /migrate then guest-unhealthy all")
    lab.event("when /migrate then after 10 guest-healthy all")
    (move,) = rebalance(lab, policy=probed(lab), max_moves=1, probe_limit="1d")["moves"]
    assert places(lab)[move["sid"]] == move["target"]


def test_unhealthy_protected_and_immobile_guests_stay(start_lab, rebalance):
    cluster = crowded(6)
    cluster["guests"][2]["config"] = {"hostpci0": "0000:01:00"}
    lab = start_lab(cluster, stepped=True)
    lab.event("guest-unhealthy 100")
    unapplied = {
        "resources": [{"guests": [103], "auto_rebalance": False}],
        "rules": [{"name": "home", "type": "node-affinity", "resources": [104], "nodes": ["pve1"]}],
    }
    result = rebalance(lab, policy=probed(lab, unapplied), protected="app-1")
    assert [move["sid"] for move in result["moves"]] == ["vm:105"]
    assert "vm:100 (app-0) stays: it fails its probe" in result["decisions"][0]
    assert not lab.cluster().rules


def test_guests_outside_ha_move_only_when_asked(start_lab, rebalance):
    lab = start_lab(crowded(resources=[]), stepped=True)
    assert not rebalance(lab)["changed"]
    rebalance(lab, plan=rebalance(lab, check=True, include_unmanaged=True)["plan"])
    assert sorted(places(lab).values()) == ["pve1", "pve2", "pve3"]


def test_a_failed_migration_stops_the_run_and_restores_rules_and_balancer(start_lab, rebalance):
    guests = web_servers(2, 4, 7)
    lab = start_lab(zoned(guests, rules=zone_rules(guests), crs=ON), stepped=True)
    before = homes(lab)
    lab.event("migrate-fails all")
    assert "The migration failed" in rebalance(lab, policy=POLICY, fails=True)["msg"]
    assert (homes(lab), len(migrations(lab))) == (before, 1)
    assert_untouched(lab)


def lose_a_node(lab):
    lab.event("node-down pve1")
    lab.rounds(2)


def disarm(lab):
    lab.post("/cluster/ha/status/disarm-ha", **{"resource-mode": "freeze"})
    lab.rounds(5)


@pytest.mark.parametrize(
    ("happen", "reason"),
    [
        (lambda lab: lab.event("backup-starts 102"), "A backup is running on pve1"),
        (disarm, "HA is disarmed"),
        (lose_a_node, "HA is recovering vm:100"),
        (lambda lab: put_note(lab, Stop(1)), "emergency stop"),
        (lambda lab: put_note(lab, Rollout(step=5)), "A rollout is under way"),
        (lambda lab: put_note(lab, NodeWork("upgrade", "elsewhere")), "upgrade is at work"),
        (lambda lab: put_note(lab, Pause("rebalance", "elsewhere")), "rebalance is at work"),
    ],
)
def test_a_guard_rail_holds_it_back_and_the_report_says_so(
    start_lab, rebalance, section, happen, reason
):
    lab = start_lab(crowded())
    happen(lab)
    writes = len(lab.writes())
    result = rebalance(lab)
    assert (result["changed"], len(lab.writes())) == (False, writes)
    assert reason in " ".join(result["held_back"])
    assert reason in section()["summary"]


def test_quiet_hours_are_the_clusters(start_lab, rebalance):
    monday_at_0730_utc = 1772436600
    lab = start_lab(crowded(time=monday_at_0730_utc, timezone="Europe/Berlin"))
    result = rebalance(lab, policy={"quiet_hours": ["Mon-Fri 08:00-18:00"]}, check=True)
    assert result["held_back"] == ["It is within quiet_hours (Mon-Fri 08:00-18:00)."]
    assert (len(result["moves"]), result["changed"]) == (2, False)
    assert rebalance(lab, policy={"quiet_hours": ["Mon 07:00-08:00"]}, check=True)["changed"]


def test_the_quiet_period_runs_for_an_hour_after_a_change(start_lab, rebalance):
    lab = start_lab(crowded(4))
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve2")
    lab.rounds(354)
    assert "The quiet period of 1 h ends in 1 min" in rebalance(lab)["held_back"][0]
    assert rebalance(lab, check=True, quiet_period="30m")["held_back"] == []
    lab.rounds(12)
    assert rebalance(lab, check=True)["held_back"] == []


def drain_and_return(lab):
    lab.event("maintenance-on pve3")
    lab.rounds(4)
    lab.event("maintenance-off pve3")


def disarm_and_arm(lab):
    disarm(lab)
    lab.post("/cluster/ha/status/arm-ha")


@pytest.mark.parametrize(
    ("happen", "line"),
    [
        (drain_and_return, "node 'pve3': state changed from 'maintenance' => 'online'"),
        (disarm_and_arm, "got crm command: arm-ha"),
        (lambda lab: lab.delete("/cluster/ha/resources/vm:100"), "removing stale service 'vm:100'"),
    ],
)
def test_a_change_that_moves_nobody_starts_the_quiet_period(start_lab, rebalance, happen, line):
    lab = start_lab(crowded())
    happen(lab)
    lab.rounds(6)
    (reason,) = rebalance(lab)["held_back"]
    assert line in reason
    lab.event("time-jump 3600")
    assert rebalance(lab, check=True)["held_back"] == []


def test_it_may_follow_the_apply_of_its_own_policy_at_once(start_lab, rebalance):
    lab = start_lab(zoned(web_servers(2, 4, 7), resources=[]))
    policy = {**POLICY, "resources": [{"guests": ["tag:web"]}]}
    run_module("ha_policy", lab, policy=policy)
    lab.rounds(6)
    result = rebalance(lab, policy=policy, check=True)
    assert (result["held_back"], len(result["moves"]), migrations(lab)) == ([], 2, [])
    assert "adding new service" in rebalance(lab, policy=POLICY)["held_back"][0]


def test_without_the_journal_it_says_what_it_cannot_see(start_lab, rebalance):
    lab = start_lab(crowded())
    auditor = lab.token("Sys.Audit,VM.Audit,Pool.Audit,Datastore.Audit,Mapping.Audit,SDN.Audit")
    result = rebalance(lab, check=True, **auditor)
    assert (len(result["moves"]), "Without Sys.Syslog" in result["decisions"][0]) == (2, True)


def test_a_backup_that_starts_meanwhile_stops_the_run(start_lab, rebalance):
    lab = start_lab(crowded(), stepped=True)
    lab.event("when /migrate then backup-starts 102")
    result = rebalance(lab, protected=[102])
    assert (len(result["moves"]), len(migrations(lab))) == (1, 1)
    assert "backup" in result["held_back"][0]
    assert_untouched(lab)


def test_a_move_is_judged_again_on_fresh_figures(start_lab, rebalance):
    guests = [vm(100 + n, "pve1") for n in range(3)]
    sleeper = vm(200, "pve3", maxcpu=16, cpu=0, mem=0)
    cluster = snapshot([*guests, sleeper], crs=ON, resources=enrolled(guests))
    lab = start_lab(cluster, stepped=True)
    assert [move["target"] for move in rebalance(lab, check=True)["moves"]] == ["pve2", "pve3"]
    lab.event("when /migrate then load 200 0.9")
    result = rebalance(lab)
    assert [move["target"] for move in result["moves"]] == ["pve2"]
    assert "Planning again" in "\n".join(result["decisions"])


def test_the_pause_of_a_dead_run_is_ended_by_recover_or_by_the_next_run(start_lab, rebalance):
    lab = start_lab(crowded(0))
    dead = run_of(1).rpartition("-")[0] + "-999999999999"
    for end in (rebalance, lambda lab: run_module("maintenance_recover", lab)):
        put_note(lab, Pause("rebalance", dead), crs="ha=dynamic,ha-auto-rebalance=0")
        assert end(lab)["changed"]
        assert_untouched(lab)


def test_an_approved_plan_is_carried_out_once(start_lab, rebalance):
    lab = start_lab(crowded(), stepped=True)
    advice = rebalance(lab, check=True)
    made = rebalance(lab, plan_file=advice["plan_file"])["moves"]
    assert [(m["sid"], m["target"]) for m in made] == [
        (m["sid"], m["target"]) for m in advice["moves"]
    ]
    assert not rebalance(lab, plan=json.dumps({"lab": advice["plan"]}))["changed"]
    assert len(migrations(lab)) == 2


@pytest.mark.parametrize(
    ("event", "why"),
    [
        ("guest-stopped 100", "it is not running"),
        ("guest-removed 100", "vm:100 is no longer the guest that it was"),
        ("maintenance-on pve3", "pve3 joined or left the online nodes"),
        ("guest-created 200 pve2 maxmem=64000000000 mem=62000000000", "beyond 90 % of its memory"),
        ("guest-created 200 pve2 maxcpu=16 cpu=0.9", "would now raise the imbalance"),
        ("time-jump 90000", "plan_max_age is 24 h"),
    ],
)
def test_a_stale_plan_is_refused_before_any_write(start_lab, rebalance, section, event, why):
    lab = start_lab(crowded())
    plan = rebalance(lab, check=True, protected=[102])["plan"]
    lab.event(event)
    lab.rounds(4)
    message = rebalance(lab, plan=plan, quiet_period=0, fails=True)["msg"]
    assert "The plan has gone stale" in message
    assert why in message
    assert why in section()["summary"]
    assert lab.writes() == []


def test_an_approved_plan_obeys_the_cap_and_the_rails(start_lab, rebalance):
    lab = start_lab(crowded())
    plan = rebalance(lab, check=True)["plan"]
    assert "max_moves is 1" in rebalance(lab, plan=plan, max_moves=1, fails=True)["msg"]
    always = {"quiet_hours": ["daily"]}
    assert "held back" in rebalance(lab, plan=plan, policy=always, fails=True)["msg"]
    other = {**plan, "cluster": "another"}
    assert "it is for cluster another" in rebalance(lab, plan=other, fails=True)["msg"]
    assert lab.writes() == []


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"level": "aproved"}, "Did you mean 'approved'"),
        ({"level": "approved"}, "needs the saved plan"),
        ({"level": "automatic", "plan": "{}"}, "would make moves of its own"),
        ({"plan": "[1]"}, "not a saved plan"),
        ({"plan": {}}, "not a saved plan"),
        ({"plan_file": "no-such-plan.json"}, "cannot read"),
        ({"quiet_period": 60}, "with its unit"),
    ],
)
def test_bad_options_are_explained_before_any_write(start_lab, rebalance, params, message):
    lab = start_lab(crowded())
    assert message in rebalance(lab, fails=True, **params)["msg"]
    assert lab.writes() == []
