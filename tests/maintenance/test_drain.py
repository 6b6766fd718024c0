"""drain and undrain, step by step on the lab. Each run is a process of its own."""

import socket

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.rollout.gates import (
    check_health,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import RefusedError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.document import Policy
from support.clusters import GIB, ct, enrolled, snapshot, stopped, vm
from support.drains import drain, undrain
from support.filters import load_filter
from support.interleaving import Stage
from support.maintenance import BALANCING, Failed, Killed, pin, placement, small_cluster

FOUR = ("pve1", "pve2", "pve3", "pve4")
BOTH = {"remaining_guests": "migrate_or_shutdown"}


def mixed(**keys):
    """On pve3: vm:102 and ct:104 move, vm:103 is held by a rule, and vm:200 is outside HA."""
    guests = [vm(103, "pve3"), ct(104, "pve3")]
    outside = [vm(200, "pve3"), stopped(vm(201, "pve3"))]
    return small_cluster(guests, outside, rules=[pin("vm:103", "pve3")], **keys)


class Site(Stage):
    def ok(self, work, *arguments, machine=0, **options):
        run = self.alone(lambda run: work(run, *arguments, **options), machine=machine)
        assert run.outcome == "ok"
        return "\n".join([*run.said, *run.warned])

    def refusal(self, work, *arguments, **options):
        earlier = len(self.changes())
        outcome = self.alone(lambda run: work(run, *arguments, **options)).outcome
        assert outcome.startswith("failed")
        assert self.changes()[earlier:] == []
        return outcome

    def state(self):
        """The nodes in maintenance, our notes, whether the balancer is on, and Ceph's flags."""
        options, nodes = self.get("/cluster/options"), self.simulation.stack.status.node_status
        lines = options.get("description", "").splitlines()
        return (
            [name for name, status in nodes.items() if status == "maintenance"],
            [line[2:].partition(":")[0] for line in lines if line.startswith("- ")],
            str(options["crs"]["ha-auto-rebalance"]) == "1",
            list(self.record()["ceph_flags"]),
        )

    def read(self):
        results = []
        self.ok(lambda run: results.append(run.module("cluster_info", gather=["details"])))
        return results[0]["snapshot"]

    def findings(self, policy=None):
        return {one["id"]: one for one in load_filter("audit")(self.read(), policy)["findings"]}

    def running_on(self, node):
        return [sid for sid, place in placement(self).items() if place == (node, "running")]

    def power_off(self, node):
        self.event(f"node-down {node}")
        self.rounds(35)  # after five minutes the lists lose its names too


IN_SERVICE = ([], [], True, [])
DRAINED = (["pve3"], ["drained"], True, [])


@pytest.fixture
def closed_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours.getsockname()[1]


def recover(run):
    run.recover()


def roll(run, *nodes, **terms):
    run.roll(nodes, **terms)


def test_a_node_leaves_for_days_and_another_machine_brings_it_back(tmp_path):
    with Site(mixed(), tmp_path) as site:
        before = placement(site)
        forecast = site.ok(drain, "PVE3.example.org", check=True, **BOTH)
        assert "vm:103 (guest103) is shut down" in forecast
        assert "Stopped guests and templates stay on pve3: vm:201" in forecast
        assert "not survived" not in forecast
        assert site.writes() == []

        site.ok(drain, "pve3", **BOTH)
        assert (site.state(), site.running_on("pve3")) == (DRAINED, [])
        site.power_off("pve3")
        written = len(site.writes())
        assert site.ok(drain, "pve3", **BOTH) == "pve3 is drained already."
        assert "Left alone: pve3 was drained, on purpose" in site.ok(recover)
        assert len(site.writes()) == written
        assert "Power it on first" in site.refusal(undrain, "pve3")

        site.event("node-up pve3")
        site.rounds(3)
        written = len(site.writes())
        forecast = site.ok(undrain, "pve3", check=True)
        assert "vm:200 (guest200) returns from" in forecast
        assert "vm:103 (guest103) is started" in forecast
        assert len(site.writes()) == written
        site.ok(undrain, "all", machine=1)
        assert (site.state(), placement(site)) == (IN_SERVICE, before)
        assert site.ok(undrain, "pve3") == "pve3 is not drained."


@pytest.mark.parametrize("powered", [True, False])
def test_a_drained_node_holds_nothing_up(tmp_path, closed_port, powered):
    with Site(mixed(nodes=(*FOUR, "pve5")), tmp_path) as site:
        before = placement(site)
        site.ok(drain, "pve3", **BOTH)
        if not powered:
            site.power_off("pve3")
        entries = [{"guests": "100-102,guest103,104", "ha_state": "started", "max_restart": 2}]
        told = site.ok(lambda run: run.module("policy_apply", policy={"resources": entries}))
        assert "vm:103 (guest103) stays shut down while pve3 is drained" in told
        findings = site.findings({"resources": entries})
        assert findings["node-drained"]["subjects"] == ["pve3"]
        assert [name for name, one in findings.items() if one["severity"] == "blocker"] == []
        assert not {"failover-stranded", "failover-memory"} & findings.keys()
        site.ok(lambda run: run.window())
        host = placement(site)["vm:102"][0]
        probe = {"guests": 103, "host": "127.0.0.1", "port": closed_port}
        terms = {"remaining_guests": "migrate", "policy": {"probes": [probe]}}
        told = site.ok(roll, host, "pve3", reboot="always", **terms)
        assert "pve3 is left out: it is drained" in told
        assert [one["node"] for one in site.reboots() if one["cause"] == "reboot"] == [host]
        for vmid in (100, 101, 102):
            site.ok(lambda run, vmid=vmid: run.module("ha_migrate", guest=vmid, node="pve1"))
        moves = len(site.tasks())
        options = {"level": "automatic", "quiet_period": 0, "settle": 0, "target": 1}
        site.ok(lambda run: run.module("rebalance", **options))
        assert len(site.tasks()) > moves
        assert (site.state(), site.running_on("pve3")) == (DRAINED, [])

        site.event("node-up pve3")
        site.rounds(3)
        site.ok(undrain, "pve3")
        # HA has forgotten where vm:102 came from.
        assert {"vm:102", "vm:103", "vm:200"} <= set(site.running_on("pve3"))
        assert {status for _node, status in placement(site).values()} == {
            status for _node, status in before.values()
        }


def test_later_work_needs_the_vote_of_a_drained_node(tmp_path):
    with Site(small_cluster(), tmp_path) as site:
        site.ok(drain, "pve3")
        assert "Keep pve3 powered on" in site.ok(roll, "pve2", check=True, reboot="always")
        assert "Do not power off all of pve2 and pve3" in site.ok(drain, "pve2", check=True)

        def power_fails_during_the_work(run):
            run.at["work"] = ["node-down pve3"]
            with pytest.raises(Failed) as failure:  # `finish` fails last, for the node left behind
                run.roll(["pve2"], reboot="always")
            assert "Power pve3 on" in str(failure.value.__context__)

        site.ok(power_fails_during_the_work)
        assert [one["node"] for one in site.reboots()] == ["pve3"]


def test_a_drained_node_is_a_blocker_only_where_quorum_misses_it_and_stops_a_rollout(tmp_path):
    with Site(small_cluster(), tmp_path) as site:
        site.ok(drain, "pve3")
        assert "too-few-nodes" not in site.findings()
        with pytest.raises(RefusedError, match="undrain -e drain_nodes=pve3"):
            check_health(parse_snapshot(site.read()), Policy())
        site.power_off("pve3")
        votes = site.findings()["too-few-nodes"]
        assert (votes["severity"], votes["subjects"]) == ("blocker", ["pve1", "pve2"])
        assert votes["remedy"].startswith("Power pve3 on.")


def test_a_drain_warns_of_the_losses_that_are_not_survived_while_it_lasts(tmp_path):
    guests = [vm(100 + n, f"pve{n}", mem=24 * GIB, maxmem=24 * GIB) for n in (1, 2, 3)]
    with Site(snapshot(guests, resources=enrolled(guests)), tmp_path) as site:
        told = site.ok(drain, "pve3", check=True)
        assert "the loss of any one of pve1 and pve2 is not survived" in told


def test_noout_is_set_when_asked_and_goes_with_the_last_node(tmp_path):
    with Site(
        small_cluster([vm(103, "pve4")], nodes=FOUR, lab={"ceph": "healthy"}), tmp_path
    ) as site:
        before = placement(site)
        site.ok(drain, "pve2")
        assert site.state()[3] == []
        site.ok(drain, "pve2,pve3", noout="yes")
        assert site.state() == (["pve2", "pve3"], ["drained"], True, ["noout"])
        assert "Somebody else" not in site.ok(recover)
        site.ok(undrain, "pve2")
        assert site.state()[3] == ["noout"]
        site.ok(undrain, "pve3")
        assert (site.state(), placement(site)) == (IN_SERVICE, before)

        site.shell("pve1", "ceph osd set noout")
        site.ok(drain, "pve3", noout=True)
        site.ok(undrain, "pve3")
        assert site.state()[3] == ["noout"]


def test_a_node_that_was_removed_leaves_nothing_behind(tmp_path):
    with Site(mixed(nodes=FOUR, lab={"ceph": "healthy"}), tmp_path) as site:
        site.ok(drain, "pve3", noout=True, **BOTH)
        notes = site.get("/cluster/options")["description"]
    guests = [vm(vmid, "pve1") for vmid in (100, 101, 102)]
    keys = {"resources": enrolled(guests), "crs": BALANCING, "lab": {"ceph": "healthy"}}
    (tmp_path / "later").mkdir()
    with Site(snapshot(guests, ["pve1", "pve2", "pve4"], **keys), tmp_path / "later") as site:
        site.put("/cluster/options", description=notes)
        site.shell("pve1", "ceph osd set noout")
        site.ok(roll, "pve2")
        site.ok(undrain, "pve3", check=True)
        assert site.state() == ([], ["drained"], True, ["noout"])
        assert "shut down the guests 103" in site.ok(undrain, "pve3")
        assert site.state() == IN_SERVICE


def test_two_nodes_cost_each_guest_one_move_and_ours_run_in_parallel(tmp_path):
    outside = [vm(vmid, "pve2") for vmid in range(200, 205)]
    data = small_cluster([vm(103, "pve1")], outside, lab={"migration_seconds": 30})
    with Site(data, tmp_path) as site:
        before = placement(site)
        site.ok(drain, "pve3 pve2", remaining_guests="migrate", parallel=2)
        moves = [task for task in site.tasks() if task["type"] == "qmigrate"]
        assert sorted(int(task["id"]) for task in moves) == [101, 102, *range(200, 205)]
        at_once = (
            sum(t["starttime"] <= m["starttime"] < t["endtime"] for t in moves) for m in moves
        )
        assert max(at_once) == 2
        site.ok(undrain, "all", parallel=3)
        assert (site.state(), placement(site)) == (IN_SERVICE, before)


def test_room_is_made_only_when_asked_and_is_not_taken_back(tmp_path):
    sizes = {100: ("pve3", 30), 101: ("pve2", 14), 102: ("pve2", 28), 103: ("pve1", 40)}
    guests = [
        vm(i, on, mem=n * GIB, maxmem=n * GIB, memhost=n * GIB) for i, (on, n) in sizes.items()
    ]
    with Site(snapshot(guests, resources=enrolled(guests), crs=BALANCING), tmp_path) as site:
        assert "It fits if vm:101 moves to pve1 first" in site.refusal(drain, "pve3")
        site.ok(drain, "pve3", make_room=True)
        assert site.running_on("pve2") == ["vm:100", "vm:102"]
        site.ok(undrain, "pve3")
        assert site.running_on("pve3") == ["vm:100"]
        assert site.running_on("pve1") == ["vm:101", "vm:103"]


def test_a_cluster_without_ha_resources_gets_maintenance_mode_too(tmp_path):
    with Site(snapshot([vm(200, "pve3")], crs=BALANCING), tmp_path) as site:
        site.ok(drain, "pve3", remaining_guests="migrate")
        site.rounds(100)  # the manager has gone to sleep
        assert site.ok(drain, "pve3") == "pve3 is drained already."
        site.ok(undrain, "pve3")
        assert (site.state(), site.running_on("pve3")) == (IN_SERVICE, ["vm:200"])


def test_refusals_come_before_any_change(tmp_path):
    with Site(mixed(), tmp_path) as site:
        protected = {"policy": {"never_shutdown": 103}, **BOTH}
        for work, nodes, options, cause in [
            (drain, "", {}, "Name the nodes"),
            (drain, "all", {}, "leaves no node in service"),
            (drain, "pve33", {}, "there is no node"),
            (drain, "pve3", {}, "vm:200 (guest200) on pve3: it is outside HA"),
            (drain, "pve3", {"remaining_guests": "leave"}, "drain_remaining_guests"),
            (drain, "pve3", {"parallel": 0}, "drain_parallel"),
            (drain, "pve3", protected, "never_shutdown"),
            (roll, "pve3", protected, "never_shutdown"),
            (undrain, " ", {}, "Drained now: none"),
        ]:
            assert cause in site.refusal(work, nodes, **options)
        site.event("maintenance-on pve1")
        site.rounds(3)
        assert "no drain of it" in site.refusal(undrain, "pve1")
        assert "In maintenance mode: pve1" in site.refusal(drain, "pve2")


def test_undrain_refuses_a_return_that_would_do_harm(tmp_path):
    with Site(mixed(), tmp_path) as site:
        site.ok(drain, "pve3", **BOTH)
        protected = {"never_shutdown": 104}
        assert "ct:104 (guest104) would restart" in site.refusal(undrain, "pve3", policy=protected)
        host = site.simulation.world.hosts["pve3"]
        host.maxmem = 4 * GIB
        site.rounds(2)
        assert "need 7 GiB, and it has 4 GiB" in site.refusal(undrain, "pve3")
        host.maxmem = 64 * GIB
        site.post("/cluster/ha/status/disarm-ha", **{"resource-mode": "freeze"})
        site.rounds(4)
        assert "HA is disarmed" in site.refusal(undrain, "pve3")


def test_the_runbook_for_powering_the_cluster_down_fences_nobody(tmp_path):
    def window(run, state, **options):
        run.module("maintenance_window", state=state, across_runs=True, **options)

    with Site(small_cluster(), tmp_path) as site:
        before = placement(site)
        site.ok(window, "open", resource_mode="ignore")
        for sid, (node, _status) in before.items():
            site.post(f"/nodes/{node}/qemu/{sid[3:]}/status/shutdown")
        site.rounds(2)
        assert {status for _node, status in placement(site).values()} == {"stopped"}
        for event in ("node-down", "node-up"):
            for node in ("pve3", "pve2", "pve1"):
                site.event(f"{event} {node}")
                site.rounds(15)
        site.ok(window, "closed")
        assert (site.state(), placement(site)) == (IN_SERVICE, before)
        assert "fence" not in {one["cause"] for one in site.reboots()}


def test_a_stale_tab_does_not_lose_the_node_that_is_drained_already(tmp_path):
    with Site(small_cluster(nodes=FOUR), tmp_path) as site:

        def both(run):
            run.at["finish"] = lambda: site.put("/cluster/options", description="An old text\n")
            drain(run, "pve2,pve3")

        site.ok(both)
        assert site.state() == (["pve2", "pve3"], ["drained"], True, [])
        site.ok(undrain, "all")
        assert site.state() == IN_SERVICE


def test_a_drain_that_fails_is_undone(tmp_path):
    with Site(mixed(), tmp_path) as site:
        before = placement(site)
        site.event("migrate-fails 102")
        assert "failed to leave pve3" in site.alone(lambda run: drain(run, "pve3", **BOTH)).outcome
        assert (site.state(), placement(site)) == (IN_SERVICE, before)


def test_undrain_does_not_wait_for_a_node_that_has_failed(tmp_path):
    with Site(small_cluster(nodes=FOUR), tmp_path) as site:
        site.ok(drain, "pve3")
        site.power_off("pve2")
        site.ok(undrain, "pve3")
        assert "vm:102" in site.running_on("pve3")


@pytest.mark.parametrize("then", [recover, lambda run: drain(run, "pve3", **BOTH)])
def test_a_second_drain_that_is_killed_does_not_end_the_first(tmp_path, then):
    with Site(mixed(), tmp_path) as site:
        site.ok(drain, "pve3", **BOTH)
        site.post("/nodes/pve3/qemu/201/status/start")
        site.rounds(3)

        def killed(run):
            run.at["empty"] = Killed
            drain(run, "pve3", remaining_guests="shutdown")

        assert site.alone(killed).outcome == "killed"
        site.ok(then)
        assert site.state() == DRAINED
        site.ok(undrain, "pve3")
        assert site.running_on("pve3") == ["vm:102", "vm:103", "ct:104", "vm:200", "vm:201"]


@pytest.mark.slow
@pytest.mark.parametrize("again", [True, False], ids=["again", "recover"])
@pytest.mark.parametrize("victim", [drain, undrain])
def test_a_kill_at_any_write(tmp_path, victim, again):
    options = {"noout": True, **BOTH}
    for last in range(1, 100):
        (tmp_path / str(last)).mkdir()
        with Site(mixed(lab={"ceph": "healthy"}), tmp_path / str(last)) as site:
            before = placement(site)
            if victim is undrain:
                site.ok(drain, "pve3", **options)
            run = site.actor("victim")
            run.script = lambda write, run=run, n=last: (None, None, write and run.writes == n)
            site.play({run: lambda run: victim(run, "pve3", **options)})
            if run.outcome == "ok":
                break
            site.ok(victim, "pve3", **options) if again else site.ok(recover)
            drained = (["pve3"], ["drained"], True, ["noout"])
            ends = [drained if victim is drain else IN_SERVICE] if again else [drained, IN_SERVICE]
            assert site.state() in ends, last
            site.ok(undrain, "all", machine=1)
            assert (site.state(), placement(site)) == (IN_SERVICE, before), last
    assert 8 < last < 99
