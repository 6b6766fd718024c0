"""A lab in the test's own process, reached over HTTPS like any other."""

import json
import re
from pathlib import Path

import requests

from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.server import Server

AUDITOR = ["Sys.Audit", "VM.Audit", "Pool.Audit", "Datastore.Audit", "Mapping.Audit", "SDN.Audit"]


class Lab:
    """What tests ask of a lab, however it is reached."""

    def get(self, path, /, **params):
        return self._call("GET", path, params)

    def put(self, path, /, **params):
        return self._call("PUT", path, params)

    def post(self, path, /, **params):
        return self._call("POST", path, params)

    def delete(self, path, /, **params):
        return self._call("DELETE", path, params)

    def rounds(self, n=1):
        self.post("/lab/rounds", n=n)

    def event(self, *events):
        for event in events:
            self.post("/lab/event", event=event)

    def shell(self, node, command):
        """rc, stdout and stderr."""
        return self.post("/lab/shell", node=node, command=command)

    def token(self, privileges):
        """Module options for a token with only these: `["Sys.Audit", "VM.Audit@/pool/web"]`."""
        listed = privileges if isinstance(privileges, str) else ",".join(privileges)
        token_id = self.post("/lab/token", privileges=listed)["token_id"]
        return {**self.options, "api_token_id": token_id}

    def cluster(self):
        return parse_snapshot(self.get("/lab/snapshot"))

    def requests(self):
        """Everything but the requests that drive the lab."""
        return [row for row in self._logged() if not row["path"].startswith("/lab/")]

    def writes(self):
        rows = self.requests()
        return [row for row in rows if row["method"] != "GET" and row["path"] != "/access/ticket"]

    def changes(self):
        """The writes, without those that only take the lock or claim work."""
        found, noted = [], []
        for row in self.writes():
            params = row["params"]
            if re.search(r"evenkeel-(lock|stop-)", row["path"] + str(params.get("rule"))):
                continue
            if "description" in (*params, params.get("delete")) and row["status"] == 200:
                lines = re.findall(r"^- (?!claims).*`$", params.get("description", ""), re.M)
                earlier, noted = noted, lines
                if lines == earlier and "crs" not in params and row["path"] == "/cluster/options":
                    continue
            found.append(row)
        return found

    def record(self):
        return self.get("/lab/record")

    def journal(self):
        return [line for line in self.record()["journal"] if " pve-ha-crm[" in line]

    def tasks(self):
        return self.record()["tasks"]

    def reboots(self):
        return self.record()["reboots"]

    def commands(self):
        return self.record()["commands"]


class RunningLab(Lab):
    def __init__(self, snapshot, directory, round_seconds=0):
        self.directory = Path(directory)
        self.inventory = self.directory / "inventory.yml"
        self._server = Server(snapshot, self.directory, round_seconds)
        self.env, details = self._server.env, self._server.details
        self.hosts, self.probe_url = details["hosts"], details["probe_url"]
        self.password, self.fingerprint = details["password"], details["fingerprint"]
        self.options = {
            "api_host": self.env["PROXMOX_HOST"],
            "api_port": int(self.env["PROXMOX_PORT"]),
            "api_user": self.env["PROXMOX_USER"],
            "api_token_id": self.env["PROXMOX_TOKEN_ID"],
            "api_token_secret": self.env["PROXMOX_TOKEN_SECRET"],
            "ca_path": self.env["PROXMOX_CA_PATH"],
        }
        self._session = requests.Session()
        self._session.trust_env = False

    def request(self, method, path, token_id=None, host=None, **arguments):
        """The raw response. `arguments` are those of `requests`."""
        options = {**self.options, "api_token_id": token_id or self.options["api_token_id"]}
        login = "PVEAPIToken={api_user}!{api_token_id}={api_token_secret}".format(**options)
        host = host or "{api_host}:{api_port}".format(**options)
        arguments.setdefault("headers", {"Authorization": login})
        url = f"https://{host}/api2/json/{path.lstrip('/')}"
        return self._session.request(method, url, verify=options["ca_path"], **arguments)

    def _call(self, method, path, params):
        place = "params" if method in ("GET", "DELETE") else "data"
        response = self.request(method, path, **{place: params})
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()["data"]

    def _logged(self):
        *lines, _unfinished = (self.directory / "requests.jsonl").read_text().split("\n")
        return map(json.loads, lines)

    def stop(self):
        self._session.close()
        self._server.stop()
