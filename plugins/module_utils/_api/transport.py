"""One request to one host, through proxmoxer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests
from proxmoxer.backends.https import ProxmoxHTTPAuthBase, ProxmoxHttpSession
from proxmoxer.core import ProxmoxResource
from urllib3.exceptions import ConnectTimeoutError, ProxyError

from .address import PROXMOX_PORT, Endpoint
from .errors import ApiError, UnreachableError
from .settings import Settings
from .tls import TrustAdapter, distrust

CONNECT_TIMEOUT = 5


class Transport:
    """proxmoxer's own login knows no fingerprint and no older CA, so we assemble its parts."""

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        session = ProxmoxHttpSession()
        timeouts = (min(CONNECT_TIMEOUT, settings.timeout), settings.timeout)
        session.auth = ProxmoxHTTPAuthBase(timeout=timeouts, verify_ssl=True)
        session.mount("https://", TrustAdapter(endpoint, settings))
        session.hooks["response"].append(_raise_refusal)
        # Once, not for each request; this also keeps ~/.netrc out of it.
        session.proxies = requests.utils.get_environ_proxies(endpoint.url)
        session.trust_env = False
        self._session = session
        self._api = ProxmoxResource(base_url=endpoint.url, session=session, serializer=self)

    def identify(self, headers: Mapping[str, str]) -> None:
        # Replaced whole, since other threads are reading them.
        self._session.headers = {"Accept": "application/json", "Accept-Encoding": "gzip", **headers}

    def send(self, method: str, segments: Sequence[object], params: Mapping[str, object]) -> Any:
        """The whole reply: `data` and its siblings."""
        path = [quote(str(segment), safe=":") for segment in segments]
        if any(segment in ("", ".", "..") for segment in path):
            raise ValueError(f"The path {path} would address another object")
        values = {key: _spelled(value) for key, value in params.items() if value is not None}
        try:
            return getattr(self._api, method.lower())(*path, **values)
        except requests.RequestException as error:
            raise self._unreachable(error) from None

    def close(self) -> None:
        self._session.close()

    def loads(self, response: requests.Response) -> Any:
        """proxmoxer's serializer would return a proxy's HTML page as if it were data."""
        body = _body(response)
        if "data" not in body:
            raise UnreachableError(
                f"{self._endpoint}: what answers there is not the Proxmox API", uncertain=True
            )
        return body

    def _unreachable(self, error: requests.RequestException) -> UnreachableError:
        if isinstance(error, requests.exceptions.SSLError) and (cause := distrust(error)):
            return UnreachableError(f"{self._endpoint}: {cause}", transient=False)
        reason = getattr(error.args[0], "reason", None) if error.args else None
        if isinstance(reason, ConnectTimeoutError | ProxyError):
            said = re.search(r"\[Errno -?\d+\] ([\w ]+)", str(reason))
            cause = said[1].lower() if said else "no connection"
            if isinstance(reason, ProxyError):
                cause += " at the proxy that https_proxy names"
            elif self._endpoint.port == 443:
                cause += f" (Proxmox itself listens on port {PROXMOX_PORT})"
            return UnreachableError(f"{self._endpoint}: {cause}")
        timed_out = isinstance(error, requests.Timeout)
        cause = "no answer within api_timeout" if timed_out else "the connection was dropped"
        return UnreachableError(f"{self._endpoint}: {cause}", uncertain=True)


def _spelled(value: object) -> object:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return int(value) if isinstance(value, bool) else value


def _raise_refusal(response: requests.Response, **_options: object) -> None:
    """proxmoxer keeps only the first line of a refusal; the cause is in the lines after it."""
    if response.status_code < 300:
        return
    body = _body(response)
    lines = str(body.get("message") or response.reason).strip().splitlines()
    lines += [f"{key}: {str(text).strip()}" for key, text in (body.get("errors") or {}).items()]
    path = unquote(urlsplit(response.url).path.partition("/api2/json")[2])
    raise ApiError(f"{response.request.method} {path}", response.status_code, "\n".join(lines))


def _body(response: requests.Response) -> Mapping[str, Any]:
    response.encoding = "utf-8"
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
