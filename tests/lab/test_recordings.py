"""The lab answers every recorded conversation as Proxmox's own code did."""

import json
import re

import pytest

from support.recordings import conversations

PLACEHOLDER = re.compile(r"<digest:\d+>")
DATE = re.compile(r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}")
# The recorder's stand-ins keep these fixed, where a cluster's change.
STAND_INS = {"uptime", "ssl_fingerprint"}
FOLLOWS_GUESTS = {"cpu", "mem"}


def plain(value, ignored):
    """Without what differs from run to run."""
    if isinstance(value, list):
        return [plain(item, ignored) for item in value]
    if isinstance(value, str):
        return DATE.sub("<date>", value)
    if not isinstance(value, dict):
        return value
    if "results" in value:
        value = {**value, "results": {row["sid"]: row for row in value["results"].values()}}
    dropped = ignored | (FOLLOWS_GUESTS if value.get("type") == "node" else set())
    varying = {"timestamp", "order", "uid", "digest"}
    return {
        key: "..." if key in varying else plain(item, ignored)
        for key, item in value.items()
        if key not in dropped
    }


def in_order(body):
    if isinstance(body, dict) and isinstance(body.get("data"), list):
        return {**body, "data": sorted(body["data"], key=lambda r: json.dumps(r, sort_keys=True))}
    return body


def digest_of(body):
    data = body.get("data") if isinstance(body, dict) else None
    row = data[0] if isinstance(data, list) and data else data
    return row.get("digest") if isinstance(row, dict) else None


@pytest.mark.parametrize("recording", conversations(), ids=lambda recording: recording["name"])
def test_replay(recording, start_lab):
    lab = start_lab({**recording["cluster"], "ha_manager": recording.get("ha_manager")})
    digests = {}
    for number, step in enumerate(recording["steps"]):
        if "rounds" in step:
            lab.rounds(step["rounds"])
            continue
        if "event" in step:
            lab.event(step["event"])
            continue
        method, path = step["method"], step["path"]
        params = json.loads(PLACEHOLDER.sub(lambda m: digests[m[0]], json.dumps(step["params"])))
        place = "params" if method in ("GET", "DELETE") else step.get("encoding", "data")
        response = lab.request(method, path, step.get("token"), **{place: params})
        body = response.json() if response.content else ""
        where = f"step {number}: {method} {path} {params}"
        assert (response.status_code, response.reason) == (step["status"], step["reason"]), where
        got, recorded = plain(body, STAND_INS), plain(step["body"], STAND_INS)
        if step.get("unordered"):
            got, recorded = in_order(got), in_order(recorded)
        assert got == recorded, where
        if name := digest_of(step["body"]):
            assert digests.setdefault(name, digest_of(body)) == digest_of(body), where
    assert len(set(digests.values())) == len(digests)
