"""A lab that is reached by a function call: no socket, no TLS, no file and no thread."""

import json
import os
from unittest import mock

from ansible_collections.evenkeel.pve.plugins.module_utils._api import transport
from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import (
    ApiError,
    UnreachableError,
)
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.simulation import (
    Request,
    Simulation,
)
from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.wire import log_entry, respond
from support.lab import Lab, RunningLab


class DirectLab(Lab):
    """Within `with`, every client in this process talks to it, and `options` is there for modules.

    An `api_host` that is a node's name reaches that node; any other, the first that is up.
    """

    def __init__(self, snapshot):
        self.simulation = Simulation(snapshot)
        self._log = []

    def __enter__(self):
        self._patch = mock.patch.object(transport, "Transport", self._transport)
        self._patch.start()
        self.options = {
            "api_host": "127.0.0.1",
            # Runs on one machine take turns by address, and other processes have labs of their own.
            "api_port": 1024 + os.getpid() % 60000,
            "api_user": "root@pam",
            "api_token_id": "lab",
            "api_token_secret": self.simulation.access.secret,
        }
        return self

    def __exit__(self, *_error):
        del self.options
        self._patch.stop()

    def send(self, method, path, params=None, token_id="lab", node=None):
        """The status (0 without an answer) and the body (None if there is none)."""
        token = token_id if "!" in token_id else f"root@pam!{token_id}"
        login = f"PVEAPIToken={token}={self.simulation.access.secret}"
        reply = self.exchange(Request(method, path, params or {}, {"authorization": login}), node)
        return reply.status, json.loads(reply.body) if reply.body else None

    def exchange(self, request, node):
        """Every request passes here, also a client's."""
        now = self.simulation.world.now
        reply = respond(self.simulation, request, node)
        self._log.append(log_entry(request, reply, now))
        return reply

    def _transport(self, endpoint, _settings):
        node = endpoint.host if endpoint.host in self.simulation.world.hosts else None
        return DirectTransport(self, endpoint, node)

    def _call(self, method, path, params):
        status, body = self.send(method, path, params)
        assert status == 200, f"{method} {path}: {status} {body}"
        return body["data"]

    def _logged(self):
        return self._log


class NearbyLab(RunningLab):
    """It serves HTTPS to other processes. This one calls it, at a quarter of the cost."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.simulation = self._server.simulation
        self._nodes = {address: node for node, address in self.hosts.items()}
        self._nodes["{api_host}:{api_port}".format(**self.options)] = None

    def exchange(self, request, node):
        return self._server._respond(node, request)

    def transport(self, endpoint):
        """None for an address that is not this lab's."""
        address = f"{endpoint.host}:{endpoint.port}"
        is_own = address in self._nodes and not self.simulation.stop_asked.is_set()
        return DirectTransport(self, endpoint, self._nodes[address]) if is_own else None

    def rounds(self, n=1):
        login = f"PVEAPIToken=root@pam!lab={self.simulation.access.secret}"
        request = Request("POST", "/lab/rounds", {"n": str(n)}, {"authorization": login})
        assert self.exchange(request, None).status == 200


class DirectTransport:
    def __init__(self, lab, endpoint, node):
        self._lab, self._endpoint, self._node, self._headers = lab, endpoint, node, {}

    def identify(self, headers):
        self._headers = {name.lower(): value for name, value in headers.items()}

    def send(self, method, segments, params):
        path = "/" + "/".join(map(str, segments))
        values = {k: str(transport._spelled(v)) for k, v in params.items() if v is not None}
        reply = self._lab.exchange(Request(method, path, values, self._headers), self._node)
        if not reply.status:
            hosts = self._lab.simulation.world.hosts
            asked = [host for name, host in hosts.items() if self._node in (None, name)]
            dropped = any(map(self._lab.simulation.serves, asked))
            raise UnreachableError(f"{self._endpoint}: no answer", uncertain=dropped)
        body = json.loads(reply.body or "{}")
        if reply.status == 200:
            return body
        lines = body.get("message", reply.reason).strip().splitlines()
        lines += [f"{key}: {text.strip()}" for key, text in body.get("errors", {}).items()]
        raise ApiError(f"{method} {path}", reply.status, "\n".join(lines))

    def close(self):
        """Nothing is open."""
