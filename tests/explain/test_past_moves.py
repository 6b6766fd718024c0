"""Each cause is made to happen in the lab, and then asked for."""

from contextlib import ExitStack
from unittest import mock

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.history.past_moves import (
    past_moves,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._api.trail import events_in
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._model.trail import Trail
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.trail import read_trail
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.cluster import guests as lab_guests
from support.clusters import ct, enrolled, snapshot, stopped, vm
from support.direct_lab import DirectLab
from support.drains import drain, undrain
from support.lab import AUDITOR
from support.maintenance import Failed, Run, small_cluster
from support.modules import open_session, run_module
from support.playbooks import run_playbook
from support.recordings import conversations
from support.summaries import summary_in

GUESTS = [vm(100, "pve2", name="web-1"), vm(101, "pve3"), ct(102, "pve2")]
BUSY = [vm(100, "pve2", maxcpu=8, cpu=0.9), vm(101, "pve2", maxcpu=8, cpu=0.9)]
ON = {"ha": "dynamic", "ha-auto-rebalance": 1}


@pytest.fixture
def new_lab():
    with ExitStack() as stack:

        def start(guests=GUESTS, **keys):
            given = snapshot(guests, **{"resources": enrolled(guests), **keys})
            lab = stack.enter_context(DirectLab(given))
            lab.rounds(3)
            return lab

        yield start


@pytest.fixture
def ask(tmp_path):
    def run(lab, guest=100, **params):
        lab.rounds(12)
        written = len(lab.writes())
        result = run_module("guest_explain", lab, guest=guest, output_dir=tmp_path, **params)
        assert (result["changed"], len(lab.writes())) == (False, written)
        return result

    return run


def causes(result):
    return [(m["source"], m["target"], m["cause"], m["inferred"]) for m in result["moves"]]


def add_rule(lab, name, **keys):
    kind = "node-affinity" if "nodes" in keys else "resource-affinity"
    lab.post("/cluster/ha/rules", rule=name, type=kind, **keys)


def migrate(lab, source, target, token="lab"):
    params = {"target": target, "online": 1}
    assert lab.send("POST", f"/nodes/{source}/qemu/100/migrate", params, token)[0] == 200


def test_the_balancer_and_the_partner_that_it_takes_along(new_lab, ask):
    together = {"rule": "pair", "type": "resource-affinity", "affinity": "positive"}
    guests = [*BUSY, vm(102, "pve2")]
    resources = [*enrolled(guests[::2]), {"sid": "vm:101", "auto-rebalance": 0}]
    lab = new_lab(
        guests, crs=ON, resources=resources, rules=[together | {"resources": "vm:100,vm:102"}]
    )
    partner = ask(lab, 102)
    assert causes(ask(lab)) == causes(partner) == [("pve2", "pve1", "balancer", False)]
    assert "kept together with vm:100" in partner["moves"][0]["text"]


@pytest.mark.parametrize(
    ("guest", "rule", "target"),
    [
        (100, {"resources": "vm:100", "nodes": "pve1", "strict": 1}, "pve1"),
        (102, {"resources": "ct:102", "nodes": "pve1", "strict": 1}, "pve1"),
        (102, {"resources": "vm:100,ct:102", "affinity": "negative"}, "pve1"),
        (100, {"resources": "vm:100,vm:101", "affinity": "positive"}, "pve3"),
    ],
)
def test_a_rule_is_named_and_is_said_to_be_inferred(new_lab, ask, guest, rule, target):
    lab = new_lab()
    add_rule(lab, "mine", **rule)
    result = ask(lab, guest)
    assert causes(result) == [("pve2", target, "rule", True)]
    assert result["moves"][0]["rules"] == ["mine"]
    assert "Cause, inferred: rule 'mine'" in "\n".join(result["progress"])
    assert ("any move restarts it" in "\n".join(result["progress"])) == (guest == 102)
    lab.delete("/cluster/ha/rules/mine")
    assert causes(ask(lab, guest)) == [("pve2", target, "unknown", False)]


def test_a_rival_counts_where_it_was_then(new_lab, ask):
    lab = new_lab()
    add_rule(lab, "apart", resources="vm:100,ct:102", affinity="negative")
    # Both leave: while the first is under way, it still bars the node.
    assert causes(ask(lab, 100)) == [("pve2", "pve3", "rule", True)]
    assert causes(ask(lab, 102)) == [("pve2", "pve1", "rule", True)]


def test_recovery_and_failback(new_lab, ask):
    lab = new_lab()
    add_rule(lab, "home", resources="vm:100", nodes="pve2:2,pve3:1")
    lab.event("node-down pve2")
    lab.rounds(20)
    assert "pve2: offline" in " ".join(ask(lab)["gaps"])
    lab.event("node-up pve2")
    lab.rounds(20)
    result = ask(lab)
    assert causes(result) == [
        ("pve2", "pve3", "recovery", False),
        ("pve3", "pve2", "failback", True),
    ]
    assert result["moves"][1]["rules"] == ["home"]
    assert causes(ask(lab, since="1m")) == []


def test_maintenance_and_the_way_back(new_lab, ask):
    lab = new_lab(GUESTS[:2])
    lab.event("maintenance-on pve2")
    assert causes(ask(lab)) == [("pve2", "pve1", "maintenance", False)]
    lab.event("maintenance-off pve2")
    assert causes(ask(lab))[1:] == [("pve1", "pve2", "maintenance", False)]


def test_a_failed_start_and_a_rebalance_on_start(new_lab, ask):
    lab = new_lab([stopped(GUESTS[0]), vm(101, "pve2")], crs={"ha-rebalance-on-start": 1})
    lab.event("start-fails 100")
    lab.put("/cluster/ha/resources/vm:100", state="started")
    lab.rounds(12)
    placed, failed = ask(lab)["moves"]
    assert (placed["cause"], failed["cause"]) == ("start", "start")
    assert "rebalance on start" in placed["text"]
    assert "failed to start on pve1" in failed["text"]


@pytest.mark.parametrize("resources", [enrolled(BUSY), []], ids=["ha", "direct"])
def test_one_of_our_runs(new_lab, ask, tmp_path, resources):
    lab = new_lab(BUSY, resources=resources)
    options = {"quiet_period": 0, "settle": 0, "max_moves": 1, "include_unmanaged": True}
    with mock.patch("time.sleep", side_effect=lambda _seconds: lab.rounds(1)):
        run_module("rebalance", lab, level="automatic", output_dir=tmp_path, **options)
    (moved,) = (guest for guest in lab.cluster().guests.values() if guest.node != "pve2")
    result = ask(lab, moved.sid)
    assert causes(result) == [("pve2", moved.node, "run", False)]
    assert "rebalance" in result["moves"][0]["text"]
    next(tmp_path.glob("*/moves.json")).write_text("[")
    assert ask(lab, moved.sid)["moves"][0]["cause"] == ("unknown" if resources else "user")


def test_a_drain_its_undoing_and_ha_migrate_are_our_runs_too(start_lab, ask, tmp_path):
    lab = start_lab(small_cluster(outside_ha=[vm(200, "pve3")]), round_seconds=0.02)
    for work in (drain, undrain):
        run = Run(lab, output_dir=tmp_path)
        work(run, ["pve3"], remaining_guests="migrate")
        run.end()
    run_module("ha_migrate", lab, guest=100, node="pve2", output_dir=tmp_path)
    assert [move["text"] for guest in (200, 100) for move in ask(lab, guest)["moves"]] == [
        f"one of our runs{work} asked for it" for work in (" (drain)", " (undrain)", "")
    ]


def test_the_way_back_after_failed_work_is_put_down_to_recover(start_lab, ask, tmp_path):
    lab = start_lab(small_cluster(outside_ha=[vm(200, "pve3")]), round_seconds=0.02)
    failing, recovering = (Run(lab, output_dir=tmp_path) for _ in range(2))
    failing.at["work"] = Failed
    with pytest.raises(Failed):
        failing.roll(["pve3"], remaining_guests="migrate")
    failing.end()
    recovering.recover()
    recovering.end()
    assert [move["text"] for move in ask(lab, 200)["moves"]] == [
        f"one of our runs ({work}) asked for it" for work in ("rolling_maintenance", "recover")
    ]


@pytest.mark.parametrize("resources", [enrolled(GUESTS), []], ids=["ha", "direct"])
def test_a_named_user_and_a_move_that_fails(new_lab, ask, resources):
    lab = new_lab(resources=resources)
    token = lab.token([*AUDITOR, "VM.Migrate"])["api_token_id"]
    migrate(lab, "pve2", "pve1", token)
    lab.rounds(12)
    lab.event("migrate-fails 100")
    migrate(lab, "pve1", "pve3")
    result = ask(lab)
    assert causes(result) == [("pve2", "pve1", "user", False), ("pve1", "pve3", "user", False)]
    first, second = result["moves"]
    assert (first["user"].endswith(token), first["ok"]) == (True, True)
    assert (second["user"], second["ok"]) == ("root@pam!lab", False)
    assert second["error"]


def test_a_request_is_not_put_down_to_the_user_of_the_move_before(new_lab, ask):
    lab = new_lab()
    migrate(lab, "pve2", "pve1")
    lab.rounds(4)
    lab.post("/cluster/ha/resources/vm:100/migrate", node="pve3")
    assert [move["cause"] for move in ask(lab)["moves"]] == ["user", "unknown"]


def test_a_wrong_clock_does_not_part_the_request_from_the_move(new_lab, ask):
    lab = new_lab()
    lab.event("clock-skew pve2 600")
    migrate(lab, "pve2", "pve3")
    assert causes(ask(lab)) == [("pve2", "pve3", "user", False)]


def test_without_the_journal_nothing_is_guessed(new_lab, ask):
    lab = new_lab(GUESTS[:2])
    add_rule(lab, "mine", resources="vm:100", nodes="pve1,pve3", strict=1)
    lab.rounds(12)
    migrate(lab, "pve1", "pve3")
    lab.rounds(12)
    lab.event("node-down pve3")
    lab.rounds(30)
    lab.event("node-up pve3")
    result = ask(lab, **lab.token(AUDITOR))
    assert causes(result) == [
        ("pve2", "pve1", "unknown", False),
        ("pve1", "pve3", "user", True),
        ("pve3", "pve1", "unknown", False),
    ]
    assert "Sys.Syslog" in result["gaps"][0]
    assert 403 not in {request["status"] for request in lab.requests()}


def test_after_the_tasks_were_rotated_the_user_is_unknown(new_lab, ask):
    lab = new_lab()
    migrate(lab, "pve2", "pve1")
    lab.rounds(12)
    world = lab.simulation.world
    world.records.tasks.clear()
    world.end_task(world.start_task("pve2", "aptupdate", ""))
    result = ask(lab)
    assert causes(result) == [("pve2", "pve1", "unknown", False)]
    assert result["moves"][0]["ok"]
    assert "tasks of pve2 are complete only from" in result["gaps"][0]


def test_root_is_told_from_ha_only_by_the_journal(new_lab, ask):
    lab = new_lab(resources=enrolled(GUESTS[2:]))
    world = lab.simulation.world
    lab_guests.migrate(world, world.guests["vm:100"], "pve1", lambda _moved: None, "root@pam")
    add_rule(lab, "mine", resources="ct:102", nodes="pve1", strict=1)
    assert ask(lab)["moves"][0]["user"] == "root@pam"
    journal = world.records.journal
    journal[:] = [line for line in journal if line.service != "pve-ha-crm"]
    assert ask(lab, 102)["moves"][0]["text"].startswith("HA moved it")
    journal.clear()
    assert causes(ask(lab)) == [("pve2", "pve1", "unknown", False)]


def test_a_move_that_ends_during_the_reading_is_told_once(new_lab):
    lab = new_lab()
    session = open_session(lab)
    cluster = read_cluster(session, "health")
    migrate(lab, "pve2", "pve1")
    lab.rounds(12)
    trail, _gaps = read_trail(session, cluster, cluster.guests["vm:100"], cluster.time)
    assert [move.target for move in past_moves(cluster, "vm:100", trail, 0)] == ["pve1"]


def test_the_recorded_journal_of_proxmox():
    recordings = {one.get("name"): one for one in conversations("server")}
    steps = recordings["ha-migration-tasks-and-journal"]["steps"]
    pages = [s["body"]["data"] for s in steps if s.get("params", {}).get("service") == "pve-ha-crm"]
    trail = Trail(list(events_in((100, row["t"]) for page in pages for row in page)))
    cluster = parse_snapshot(snapshot([vm(104, "pve2"), vm(105, "pve1"), vm(106, "pve1")]))
    for sid, ok in {"vm:104": True, "vm:105": False, "vm:106": False}.items():
        (move,) = past_moves(cluster, sid, trail, 0)
        assert (move.source, move.target, move.ok) == ("pve1", "pve2", ok)
        assert move.cause.text.startswith("somebody asked HA")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"guest": ""}, "explain_guest: name a guest"),
        ({"guest": 100, "since": 7}, "explain_since: expected a length of time with its unit"),
        ({"guest": 100, "since": "400d"}, "180d"),
    ],
)
def test_bad_input_names_the_variable(new_lab, params, message):
    assert message in run_module("guest_explain", new_lab(), fails=True, **params)["msg"]


def test_a_guest_made_a_moment_ago_is_found_by_name(new_lab):
    lab = new_lab()
    lab.event("guest-created 200 pve1 name=fresh")
    assert run_module("guest_explain", lab, guest="fresh")["explanation"]["sid"] == "vm:200"
    assert run_module("ha_migrate", lab, guest="fresh", node="pve2", check=True)["sid"] == "vm:200"


@pytest.mark.playbook
def test_the_playbook_prints_it(start_lab, tmp_path):
    lab = start_lab(snapshot(GUESTS, resources=enrolled(GUESTS)), round_seconds=0)
    lab.event("maintenance-on pve2")
    lab.rounds(12)
    variables = {"evenkeel_api": lab.options, "explain_guest": "web-1", "explain_since": ""}
    output = run_playbook("evenkeel.pve.explain", tmp_path, variables=variables)
    assert "The last, from pve2 to pve1: pve2 was in maintenance." in summary_in(output)
    for line in ("vm:100 (web-1) is on", "Cause: pve2 was in maintenance.", "HA recovers it on"):
        assert line in output
    assert "To pve2, no: pve2 is in maintenance." in output
