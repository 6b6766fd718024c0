"""The running lab: the simulation behind its ports, its clock and its files."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
import traceback
from functools import partial
from pathlib import Path
from typing import Any

from .certificates import ADDRESS, fingerprint, pem
from .cluster.world import Refusal
from .directory import REQUESTS, prepare, publish
from .faults import NO_ANSWER
from .listener import Listener
from .simulation import Request, Simulation
from .wire import Conversation, Reply, log_entry, refused, respond


class Server:
    def __init__(self, snapshot: object, directory: Path, round_seconds: float) -> None:
        self.simulation = simulation = Simulation(snapshot)
        self._directory = prepare(directory)
        self._lock = threading.Lock()
        self._log = (self._directory / REQUESTS).open("w", buffering=1)
        authority = simulation.certificates.served
        self._context = authority.context()
        (self._directory / "ca.pem").write_bytes(pem(authority.root))
        self._floating = Listener(partial(self._converse, None))
        self._probes = Listener(partial(Conversation, respond=self._probe))
        self._own = {
            node: Listener(partial(self._converse, node)) for node in simulation.world.hosts
        }
        self._floating.set_open(True)
        self._probes.set_open(True)
        self._follow_nodes()
        self.details: dict[str, Any] = {
            "hosts": {node: f"{ADDRESS}:{listener.port}" for node, listener in self._own.items()},
            "probe_url": f"http://{ADDRESS}:{self._probes.port}/health/{{vmid}}",
            "password": simulation.access.password,
            "fingerprint": fingerprint(authority.server),
            "pid": os.getpid(),
        }
        self.env = publish(
            self._directory, self._floating.port, simulation.access.secret, self.details
        )
        if round_seconds:
            threading.Thread(target=self._keep_time, args=[round_seconds], daemon=True).start()

    def stop(self) -> None:
        self.simulation.stop_asked.set()
        with self._lock:
            if not self._log.closed:
                for listener in (self._floating, self._probes, *self._own.values()):
                    listener.close()
                self._log.close()
                (self._directory / "env.json").unlink(missing_ok=True)

    def _keep_time(self, round_seconds: float) -> None:
        spent = 0.0
        # However slow a round is, requests get as much time as it took.
        while not self.simulation.stop_asked.wait(max(round_seconds - spent, spent)):
            with self._lock:
                began = time.monotonic()
                self.simulation.run_rounds(1)
                self._follow_nodes()
                spent = time.monotonic() - began

    def _follow_nodes(self) -> None:
        if not self._log.closed:
            for node, host in self.simulation.world.hosts.items():
                self._own[node].set_open(self.simulation.serves(host))

    def _converse(self, node: str | None, connection: socket.socket) -> None:
        connection.settimeout(Conversation.timeout)
        with self._context.wrap_socket(connection, server_side=True) as secured:
            Conversation(secured, partial(self._respond, node))

    def _respond(self, node: str | None, request: Request) -> Reply:
        with self._lock:
            if self._log.closed:
                return Reply(NO_ANSWER)
            now = self.simulation.world.now
            try:
                reply = respond(self.simulation, request, node)
            except Exception as error:
                traceback.print_exc()
                reply = refused(Refusal(f"The lab has a bug: {error!r}"))
            self._follow_nodes()
            self._log.write(json.dumps(log_entry(request, reply, now)) + "\n")
        return reply

    def _probe(self, request: Request) -> Reply:
        with self._lock:
            healthy = self.simulation.is_healthy(request.path.removeprefix("/health/"))
        if healthy is None:
            return Reply(404, "No such guest")
        return Reply(200) if healthy else Reply(503, "Service Unavailable")
