"""The lab answers as Proxmox's whole API server did. recordings/server/README.md has the format."""

import json
import re

import pytest

from support.direct_lab import DirectLab
from support.recordings import conversations
from support.server_state import as_snapshot

FILES = conversations("server")
[STATE] = [file for file in FILES if "files" in file]
RECORDINGS = {file["name"]: file for file in FILES if "steps" in file}
FOLLOWS = {"ha-migration-tasks-and-journal": "list-lags-behind-guest"}
TOKENS = {
    "audit": "evenkeel@pve!audit",
    "ansible": "evenkeel@pve!ansible",
    "admin": "root@pam!admin",
}
# The recorded daemons had rounds of their own, so an answer may come this much sooner or later.
LEEWAY = 15
MIGRATION_SECONDS = 15

# These must be there and be numbers: /proc, loads, storage status, times and process ids.
FIGURES = {
    *("cpu", "uptime", "disk", "diskread", "diskwrite", "netin", "netout", "cgroup-mode"),
    *("avail", "total", "used", "free", "available", "wait", "cores", "pid", "pstart"),
    *("starttime", "endtime", "time", "localtime"),
}
OF_HOSTS = {"mem", "maxdisk"}
# These must be there, with the same shape: /proc and QEMU.
SHAPES = {"blockstat", "boot-info", "current-kernel", "kversion", "loadavg", "model", "flags"}
SHAPES |= {"running-machine"}
UNORDERED = {"content", "nodes"}
VARYING = [
    (re.compile(r"(UPID:\w+)(:[0-9A-F]{8}){3}"), r"\1"),
    (re.compile(r"^\w{3} \d\d [\d:]{8} (\S+ [\w-]+)\[\d+\]"), r"\1"),
    (re.compile(r"\b[0-9a-f]{16}$"), "<build>"),
    (re.compile(r"^[0-9a-f]{40}$"), "<digest>"),
]


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value]
    return "<number>" if isinstance(value, int | float) else type(value).__name__


def plain(value):
    """Without what the recorder made up, and what differs from run to run."""
    if isinstance(value, str):
        for pattern, replacement in VARYING:
            value = pattern.sub(replacement, value)
    if isinstance(value, list):
        rows = [plain(item) for item in value]
        ordered = all(isinstance(row, str) for row in rows)
        return rows if ordered else sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))
    if not isinstance(value, dict):
        return value
    made_up = FIGURES | SHAPES | (OF_HOSTS if value.get("type") in ("node", "storage") else set())
    row = {key: shape(item) if key in made_up else plain(item) for key, item in value.items()}
    row.pop("next-run", None)
    return row | {
        key: sorted(row[key].split(",")) for key in UNORDERED if isinstance(row.get(key), str)
    }


def compare_history(got, step):
    """The loads are made up, and RRD's newest row may be incomplete or missing."""
    recorded, count = step["body"]["data"], int(step["rows"].split()[-1])
    by_time = {row["time"]: row for row in got}
    assert len(got) - count in (0, 1)
    assert got[0]["time"] == recorded[0]["time"]
    assert set().union(*got) == set().union(*recorded)
    for row in recorded:
        sizes = row.keys() & {"time", "maxcpu", "maxmem", "memtotal", "mem", "memhost", "arcsize"}
        assert {key: by_time[row["time"]][key] for key in sizes} == {key: row[key] for key in sizes}


def compare_journal(got, step):
    """Each of the agent's workers writes at its own pace, and repeats that it waits."""
    assert [row["n"] for row in got["data"]] == list(range(1, got["total"] + 1))
    ours, theirs = ([plain(row["t"]) for row in body["data"]] for body in (got, step["body"]))
    arrange = set if step["params"]["service"] == "pve-ha-lrm" else list
    assert arrange(ours) == arrange(theirs)


def of_interest(got, recorded):

    key = "upid" if recorded and "upid" in recorded[0] else "id"
    wanted = {plain(row[key]) for row in recorded}
    return [row for row in got if plain(row[key]) in wanted]


class Replay:
    def __init__(self, recordings):
        texts = json.dumps(recordings)
        master = re.search(r"(\w+) pve-ha-crm\[", texts)
        snapshot = as_snapshot(STATE) | {"time": recordings[0]["started"]}
        snapshot["lab"] = {"migration_seconds": MIGRATION_SECONDS}
        if master:  # whichever node won the race for the lock
            snapshot["manager"] = {"master": master[1]}
        self.lab, self.upids = DirectLab(snapshot), {}
        for path in ("datacenter.cfg", "user.cfg"):
            self.lab.post("/lab/file", path=path, text=STATE["files"][path])

    def play(self, recording):
        last_action = 0
        for number, step in enumerate(recording["steps"]):
            step = json.loads(
                re.sub(r"<x times (\d+)>", lambda m: "x" * int(m[1]), json.dumps(step))
            )
            due = recording["started"] + step["at"]
            try:
                if step.get("method") == "GET":
                    self.wait_until(due - LEEWAY)
                    self.ask_until(due + LEEWAY, step, recording)
                else:
                    if due - last_action >= 5:  # else in the same round as that one
                        self.wait_until(due)
                    last_action = due
                    self.act(step, recording)
            except AssertionError as error:
                error.add_note(f"{recording['name']}, step {number}: {step.get('path')}")
                raise

    def wait_until(self, time):
        while self.lab.simulation.world.now < time:
            self.lab.rounds(1)

    def ask_until(self, time, step, recording):
        while self.lab.simulation.world.now + 10 <= time:
            try:
                return self.ask(step, recording)
            except AssertionError:
                self.lab.rounds(1)
        return self.ask(step, recording)

    def act(self, step, recording):
        if "write_file" in step:
            self.lab.post("/lab/file", path=step["write_file"], text=step["text"])
        elif "file_is" in step:
            assert self.lab.get("/lab/file", path=step["file_is"]) == step["text"]
        elif "event" in step:
            pattern = r"QEMU reports the run state (\S+) for (\d+)"
            self.lab.event(re.sub(pattern, r"guest-paused \2 \1", step["event"]))
        else:
            self.ask(step, recording)

    def ask(self, step, recording):
        path = "/".join(self.upids.get(part, part) for part in step["path"].split("/"))
        status, got = self.lab.send(step["method"], path, step["params"], TOKENS[step["token"]])
        recorded = step["body"] or None
        assert status == step["status"], got
        if status == 200 and path.endswith("/rrddata"):
            return compare_history(got["data"], step)
        if status == 200 and path.endswith("/syslog"):
            return compare_journal(got, step)
        if "rows" in step:
            # What another step found of interest must be missing here, if it was not recorded.
            same = [one for one in recording["steps"] if one.get("path") == path and "rows" in one]
            shown = [row for one in same for row in one["body"]["data"]]
            got = {"data": of_interest(got["data"], shown)}
        assert plain(got) == plain(recorded)
        if status == 200 and str(recorded["data"]).startswith("UPID:"):
            self.upids[recorded["data"]] = got["data"]
        return None


@pytest.mark.parametrize("name", RECORDINGS)
def test_replay(name):
    recordings = [RECORDINGS[one] for one in (FOLLOWS.get(name), name) if one]
    replay = Replay(recordings)
    for recording in recordings:
        replay.play(recording)
