"""The client reads every reply that Proxmox's own code gave. No lab is involved."""

import io
import json
from types import SimpleNamespace

import pytest
import requests

from ansible_collections.evenkeel.pve.plugins.module_utils._api import config, state, tls
from ansible_collections.evenkeel.pve.plugins.module_utils._api.client import (
    ApiError,
    UnreachableError,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import LoginError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import (
    dump_resource,
    dump_rule,
)
from support.modules import open_session
from support.recordings import conversations

NOWHERE = SimpleNamespace(
    options={"api_host": "pve.invalid", "validate_certs": False, "api_retry_timeout": 0}
    | {"api_token_id": "ops@pve!ci", "api_token_secret": "secret"}
)
CURRENT, MANAGER = "/cluster/ha/status/current", "/cluster/ha/status/manager_status"


class Replay:
    """Answers each path with the step last recorded for it, and otherwise with nothing."""

    def __init__(self):
        self.steps = {}
        self.sent = []

    def send(self, request, **_options):
        self.sent.append(request)
        path = request.path_url.removeprefix("/api2/json").partition("?")[0]
        empty = {"data": {} if path in (MANAGER, "/cluster/options") else []}
        step = self.steps.get(path, {"status": 200, "reason": "OK", "body": empty})
        text = json.dumps(step["body"]).replace('"<timestamp>"', "1790000000")
        response = requests.Response()
        response.status_code, response.reason = step["status"], step["reason"]
        response.raw = io.BytesIO(text.encode() if step["body"] else b"")
        response.request, response.url = request, request.url
        return response


@pytest.fixture
def replay(monkeypatch):
    replay = Replay()
    monkeypatch.setattr(tls.TrustAdapter, "send", replay.send)
    return replay


@pytest.mark.parametrize("conversation", conversations(), ids=lambda one: one["name"])
def test_every_reply_is_read(conversation, replay):
    client = open_session(NOWHERE).client
    nodes = [{"name": row["node"], "online": 1} for row in conversation["cluster"]["nodes"]]
    for step in (step for step in conversation["steps"] if "method" in step):
        replay.steps = {step["path"]: step}
        if step["status"] != 200:
            check_refusal(client, step)
            continue
        data = send(client, step)
        assert json.dumps(data).replace("1790000000", '"<timestamp>"') == json.dumps(
            step["body"]["data"]
        )
        if step["method"] == "GET":
            cluster = state.read_state(client, state.Membership("lab", True, nodes))
            check_meaning(client, cluster, step["path"], data)


def send(client, step):
    return getattr(client, step["method"].lower())(*step["path"].split("/")[1:], **step["params"])


def check_refusal(client, step):
    with pytest.raises(LoginError if step["status"] == 401 else ApiError) as refusal:
        send(client, step)
    if step["status"] != 401:
        body = step["body"]
        assert refusal.value.status == step["status"]
        assert not refusal.value.transient
        for text in (body["message"], *body.get("errors", {}).values()):
            assert text.strip() in refusal.value.message


def check_meaning(client, cluster, path, data):
    collection, _slash, name = path.rpartition("/")
    if path == "/cluster/options":
        assert cluster.crs.stored == {k: str(v) for k, v in data.get("crs", {}).items()}
    elif path == "/cluster/ha/resources":
        for row in data:
            check_row(dump_resource(cluster.resources[row["sid"]]), row, "type")
    elif path == "/cluster/ha/rules":
        for row in data:
            check_row(dump_rule(cluster.rules[row["rule"]]), row)
    elif collection == "/cluster/ha/resources":
        check_row(dump_resource(config.read_resource(client, name)[0]), data, "type")
    elif collection == "/cluster/ha/rules":
        check_row(dump_rule(config.read_rule(client, name)[0]), data)
    elif path == "/cluster/status":
        (head,) = (row for row in data if row["type"] == "cluster")
        membership = state.read_membership(client)
        assert (membership.answering, membership.quorate) == ("pve1", bool(head["quorate"]))
    elif path == "/cluster/resources":
        guests = {row["vmid"]: (row["node"], row["status"]) for row in data if "vmid" in row}
        assert {g.vmid: (g.node, g.status) for g in cluster.guests.values()} == guests
    elif path in (CURRENT, MANAGER):
        check_manager(cluster.manager, path, data)


def check_manager(manager, path, data):
    if path == CURRENT:
        (fencing,) = (row for row in data if row["type"] == "fencing")
        assert manager.armed_state == fencing["armed-state"]
        assert manager.resource_mode == fencing.get("resource_mode")
        return
    status = data["manager_status"]
    assert manager.node_status == status["node_status"]
    assert {sid: (one.state, one.node) for sid, one in manager.services.items()} == {
        sid: (row["state"], row["node"]) for sid, row in status.get("service_status", {}).items()
    }


def check_row(read, row, *ignored):
    for key in row.keys() - {"digest", "order", "errors", *ignored}:
        assert str(read.get(key)) == str(row[key]), key


def test_a_name_cannot_lead_to_another_path(replay):
    client = open_session(NOWHERE).client
    client.get("cluster", "ha", "rules", "../resources?x#y")
    assert replay.sent[0].path_url.endswith("/rules/..%2Fresources%3Fx%23y")
    with pytest.raises(ValueError, match="another object"):
        client.delete("cluster", "ha", "rules", "")


def test_a_page_that_is_not_the_api_is_not_taken_for_an_empty_list(replay):
    replay.steps = {"/cluster/ha/rules": {"status": 200, "reason": "OK", "body": "<html>"}}
    with pytest.raises(UnreachableError, match="not the Proxmox API"):
        config.read_rule_rows(open_session(NOWHERE).client)
