"""A disabled rule can serve as a cluster-wide lock, with the hazards that it has in Proxmox."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support.clusters import enrolled, node, snapshot, vm
from support.direct_lab import DirectLab
from support.modules import run_module

RULES = "/cluster/ha/rules"
LOCK = f"{RULES}/lock"
GUESTS = [vm(100, "pve1"), vm(101, "pve2")]
NODE_RULE = {"type": "node-affinity"}
TAKE = {**NODE_RULE, "rule": "lock", "resources": "vm:100", "nodes": "pve3", "disable": 1}
AVOID = {**NODE_RULE, "rule": "avoid", "resources": "vm:101", "nodes": "pve3"}


def cluster(**keys):
    return snapshot(GUESTS, **{"resources": enrolled(GUESTS), **keys})


def renew(lab, comment, **params):
    return lab.send("PUT", LOCK, {**NODE_RULE, "comment": comment, **params})


def refusal(reply):
    assert reply[0] == 500
    return reply[1]["message"]


@pytest.fixture
def held():
    lab = DirectLab(cluster())
    lab.post(RULES, **TAKE, comment="first")
    return lab


def test_of_nine_at_once_one_takes_it_and_one_takes_it_over(start_lab):
    lab = start_lab(cluster())
    login = "PVEAPIToken={api_user}!console={api_token_secret}".format(**lab.options)

    def race(method, path, params):
        def ask(number):
            url = f"https://{list(lab.hosts.values())[number % 3]}/api2/json{path}"
            with requests.Session() as session:
                session.trust_env, session.verify = False, lab.options["ca_path"]
                data = {**params, "comment": f"{method} {number}"}
                return session.request(method, url, data=data, headers={"Authorization": login})

        with ThreadPoolExecutor(9) as pool:
            answers = list(pool.map(ask, range(9)))
        [winner] = [number for number, answer in enumerate(answers) if answer.ok]
        assert lab.request("GET", LOCK, "audit").json()["data"]["comment"] == f"{method} {winner}"
        [reason] = {answer.reason for answer in answers if not answer.ok}
        return reason

    assert "already defined" in race("POST", RULES, TAKE)
    assert "detected modified" in race(
        "PUT", LOCK, {**NODE_RULE, "digest": lab.get(LOCK)["digest"]}
    )


def test_a_put_that_changes_nothing_keeps_the_digest_so_two_win(held):
    digest = held.get(LOCK)["digest"]
    statuses = [renew(held, text, digest=digest)[0] for text in ("first", "second", "third")]
    assert statuses == [200, 200, 500]


def test_an_empty_digest_is_not_checked(held):
    assert renew(held, "second", digest="")[0] == 200


def test_a_late_delete_removes_a_successors_lock(held):
    digest = held.get(LOCK)["digest"]
    renew(held, "successor", digest=digest)
    assert held.send("DELETE", LOCK, {"digest": digest})[0] == 400
    held.delete(LOCK)
    assert held.get(RULES) == []


def test_its_comment_is_one_line_of_4096_characters(held):
    statuses = [renew(held, text)[0] for text in ("x" * 4096, "x" * 4097, "a\nb")]
    assert statuses == [200, 400, 500]


def test_purging_its_last_member_deletes_it(held):
    held.put("/cluster/ha/resources/vm:101", state="ignored")
    renew(held, "two members", resources="vm:100,vm:101")
    held.delete("/cluster/ha/resources/vm:100")
    assert held.get(LOCK)["resources"] == "vm:101"
    held.delete("/cluster/ha/resources/vm:101")
    assert held.get(RULES) == []


def test_without_a_purge_it_stays_and_a_put_without_resources_works(held):
    held.delete("/cluster/ha/resources/vm:100", purge=0)
    assert "unmanaged" in refusal(renew(held, "second", resources="vm:100"))
    assert renew(held, "second")[0] == 200


def test_it_shares_the_digest_with_every_rule(held):
    digest = held.get(LOCK)["digest"]
    held.post(RULES, **AVOID)
    assert "detected modified" in refusal(renew(held, "second", digest=digest))
    other = {**NODE_RULE, "strict": 1, "digest": held.get(LOCK)["digest"]}
    renew(held, "second")
    assert "detected modified" in refusal(held.send("PUT", f"{RULES}/avoid", other))


def test_beside_an_ha_group_it_can_only_be_deleted(held):
    held.event("legacy-group old pve1 101")
    assert "not been migrated" in refusal(renew(held, "second"))
    held.delete(LOCK)
    assert "not been migrated" in refusal(held.send("POST", RULES, TAKE))


def test_proxmox_8_has_no_rules():
    assert DirectLab(cluster(lab={"version": "8.4.1"})).send("POST", RULES, TAKE)[0] == 501


def test_without_quorum_it_can_only_be_read(held):
    held.event("quorum-lost")
    for reply in (renew(held, "x"), held.send("DELETE", LOCK), held.send("POST", RULES, TAKE)):
        assert "no quorum" in refusal(reply)
    assert held.get(LOCK)["comment"] == "first"


@pytest.mark.parametrize(
    ("method", "path", "params"),
    [
        ("POST", RULES, {**TAKE, "rule": "other"}),
        ("PUT", LOCK, {**NODE_RULE, "comment": "second"}),
        ("DELETE", LOCK, {}),
        ("DELETE", "/cluster/ha/resources/vm:100", {}),
    ],
)
@pytest.mark.parametrize(("through", "affinity"), [("pve1", "negative"), ("pve2", "positive")])
def test_a_write_through_an_older_node_turns_negative_node_rules_positive(
    method, path, params, through, affinity
):
    lab = DirectLab(cluster(nodes=["pve1", node("pve2", version="9.2.3"), "pve3"]))
    lab.post(RULES, **AVOID, affinity="negative")
    lab.post(RULES, **TAKE)
    assert lab.send(method, path, params, node=through)[0] == 200
    assert lab.get(f"{RULES}/avoid")["affinity"] == affinity
    lab.rounds(3)
    assert (lab.cluster().guests["vm:101"].node == "pve3") == (affinity == "positive")


def test_it_works_before_the_managers_first_round():
    lab = DirectLab(cluster(resources=[]))
    lab.post("/cluster/ha/resources", sid="vm:100")
    lab.post(RULES, **TAKE)
    assert lab.cluster().manager.master is None
    assert "errors" not in lab.get(LOCK)


def test_it_works_while_disarmed_beside_another_node_rule_and_moves_nobody():
    lab = DirectLab(cluster(rules=[{**AVOID, "resources": "vm:100", "nodes": "pve1"}]))
    lab.post("/cluster/ha/status/disarm-ha", **{"resource-mode": "freeze"})
    assert lab.cluster().manager.armed_state == "armed"
    lab.rounds(3)
    lab.post(RULES, **TAKE, strict=1)
    lab.post("/cluster/ha/status/arm-ha")
    assert lab.cluster().manager.armed_state == "disarmed"
    lab.rounds(5)
    assert lab.cluster().manager.armed_state == "armed"
    assert lab.tasks() == []
    assert not any("errors" in rule for rule in lab.get(RULES))


def test_each_lab_has_its_own_ca_until_it_is_replaced(held):
    def ca(lab, name="pve1"):
        rows = lab.send("GET", f"/nodes/{name}/certificates/info", token_id="none")[1]["data"]
        return {row["filename"]: row["fingerprint"] for row in rows}["pve-root-ca.pem"]

    first = ca(held)
    assert ca(held, "pve2") == first != ca(DirectLab(cluster()))
    held.event("ca-replaced")
    assert ca(held) != first


def test_one_nodes_clock_jumps(held):
    held.event("clock-jump pve2 500", "clock-jump pve2 100")
    assert held.get("/nodes/pve2/time")["time"] - held.get("/nodes/pve1/time")["time"] == 600


def test_a_module_reaches_a_lab_without_a_socket():
    with DirectLab(cluster()) as lab:
        assert run_module("crs", lab, mode="static")["changed"]
        assert [row["path"] for row in lab.writes() if "crs" in row["params"]] == [
            "/cluster/options"
        ]
