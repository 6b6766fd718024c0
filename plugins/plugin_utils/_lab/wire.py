"""HTTP as pveproxy speaks it."""

from __future__ import annotations

import json
import socket
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

from .cluster.world import Refusal
from .faults import NO_ANSWER
from .simulation import Request, Simulation

PREFIX = "/api2/json"
_LARGEST_BODY = 512 * 1024
_SECRETS = ("password", "otp", "arguments")


class Reply(NamedTuple):
    status: int
    reason: str = "OK"
    body: bytes = b""


def refused(refusal: Refusal) -> Reply:
    """The reason phrase is only the first line; transport and login errors have no body."""
    message, status = str(refusal), refusal.status
    reason = message.partition("\n")[0]
    if status in (NO_ANSWER, 401, 595, 596):
        return Reply(status, reason)
    body: dict[str, Any] = {"data": None, "message": message if status == 501 else f"{message}\n"}
    if refusal.errors:
        body["errors"] = refusal.errors
    return Reply(status, reason, json.dumps(body).encode())


def respond(simulation: Simulation, request: Request, node: str | None) -> Reply:
    try:
        return Reply(200, body=json.dumps(simulation.answer(request, node)).encode())
    except Refusal as refusal:
        return refused(refusal)


def log_entry(request: Request, reply: Reply, time: int) -> dict[str, Any]:
    params = {key: "********" if key in _SECRETS else v for key, v in request.params.items()}
    asked = {"method": request.method, "path": request.path, "params": params}
    return {**asked, "status": reply.status, "time": time}


class Conversation(BaseHTTPRequestHandler):
    """The requests of one connection. Making it serves them."""

    protocol_version = "HTTP/1.1"
    timeout = 600

    def __init__(self, connection: socket.socket, respond: Callable[[Request], Reply]) -> None:
        self._respond = respond
        super().__init__(connection, connection.getpeername(), None)  # type: ignore[arg-type]

    def log_message(self, *_arguments: Any, **_keywords: Any) -> None:
        """Requests go to requests.jsonl instead."""

    def _serve(self) -> None:
        try:
            reply = self._respond(self._request())
        except Refusal as refusal:
            reply = refused(refusal)
        self.close_connection |= reply.status != 200
        if reply.status == NO_ANSWER:
            return
        head = [
            f"HTTP/1.1 {reply.status} {' '.join(reply.reason.splitlines())}",
            "Content-Type: application/json;charset=UTF-8",
            f"Content-Length: {len(reply.body)}",
            f"Connection: {'close' if self.close_connection else 'Keep-Alive'}",
        ]
        self.wfile.write("\r\n".join([*head, "", ""]).encode("latin-1", "replace") + reply.body)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _request(self) -> Request:
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, _mark, query = self.path.partition("?")
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            raise Refusal("chunked transfer encoding not supported", 501)
        body = self.rfile.read(min(int(length), 8 * _LARGEST_BODY))
        if len(body) > _LARGEST_BODY:
            raise Refusal("for data too large", 501)
        if body and self.command in ("GET", "DELETE"):
            raise Refusal(f"Unexpected content for method '{self.command}'", 501)
        if not path.startswith(f"{PREFIX}/") and not path.startswith("/health/"):
            raise Refusal(f"no such file '{path}'", 501)
        is_json = body and "json" in headers.get("content-type", "")
        params = {
            **_form(query),
            **(_json(body) if is_json else _form(body.decode(errors="replace"))),
        }
        return Request(self.command, unquote(path.removeprefix(PREFIX)), params, headers)


def _form(text: str) -> dict[str, Any]:
    fields = parse_qs(text, keep_blank_values=True).items()
    return {name: values if values[1:] else values[0] for name, values in fields}


def _json(body: bytes) -> dict[str, Any]:
    try:
        return {**json.loads(body)}
    except (TypeError, ValueError):
        raise Refusal("malformed JSON string") from None
