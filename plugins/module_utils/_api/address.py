"""Where the API is, from a name, an address or a URL as people paste them."""

from __future__ import annotations

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from .._model.errors import InputError

PROXMOX_PORT = 8006
_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?")


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    prefix: str = ""  # the path under which a reverse proxy serves Proxmox
    fingerprint: str | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"https://{self}{self.prefix}/api2/json"


def read_endpoints(hosts: object, port: int | None, fingerprints: object) -> list[Endpoint]:
    """`port` serves the hosts that name none."""
    addresses = [_address(text) for text in _words(hosts)]
    if not addresses:
        raise InputError(
            "No Proxmox host is given. Set PROXMOX_HOST or api_host; for a host of the group"
            " evenkeel_clusters, api_host in its variable evenkeel_api."
        )
    if port is not None and not 0 < port < 65536:
        raise InputError(f"api_port: {port} is not a port. Proxmox listens on {PROXMOX_PORT}.")
    if port and all(address.port not in (None, port) for address in addresses):
        raise InputError(
            f"api_host names port {addresses[0].port}, but api_port (or PROXMOX_PORT) is {port}."
            " Give the port once."
        )
    pins = _fingerprints(fingerprints, len(addresses))
    return [
        Endpoint(address.host, address.port or port or address.usual_port, address.prefix, pin)
        for address, pin in zip(addresses, pins, strict=True)
    ]


@dataclass(frozen=True)
class _Address:
    host: str
    port: int | None = None
    usual_port: int = PROXMOX_PORT
    prefix: str = ""


def _address(text: str) -> _Address:
    if _is_ipv6(text):
        return _Address(text)
    if "@" in text:
        raise InputError(
            "api_host holds a user name or password. Give only the host there, and use api_user."
        )
    is_url = "://" in text
    try:
        url = urlsplit(text if is_url else f"https://{text}")
        host, port = url.hostname or "", url.port
    except ValueError:
        host, port = "", None
    if port == 0 or not (_HOST_NAME.fullmatch(host) or _is_ipv6(host)):
        raise InputError(
            f"api_host: cannot read {text!r}. Write a name or address, with a port if needed:"
            " pve1.example.com, pve1:8006, [2001:db8::1]:8006 or https://pve1:8006."
        )
    if url.scheme != "https":
        raise InputError(
            f"api_host: {text!r} is not an https:// address. The Proxmox API speaks only HTTPS."
        )
    prefix = re.sub(r"/api2(/.*)?$", "", url.path).rstrip("/")
    return _Address(host, port, 443 if is_url else PROXMOX_PORT, prefix)


def _is_ipv6(text: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(text).version == 6
    return False


def _fingerprints(given: object, hosts: int) -> list[str | None]:
    # What `openssl x509 -fingerprint` prints before the digits.
    label = re.compile(r"^(sha-?256|fingerprint)([=:]|$)", re.IGNORECASE)
    digits = [label.sub("", word).replace(":", "").lower() for word in _words(given)]
    pins: list[str | None] = [pin for pin in digits if pin]
    if (digits and not pins) or any(not re.fullmatch(r"[0-9a-f]{64}", str(pin)) for pin in pins):
        raise InputError(
            "api_fingerprint: expected a SHA-256 fingerprint, 32 pairs of hex digits, as shown"
            " under the node's System > Certificates."
        )
    if len(pins) <= 1:
        return (pins or [None]) * hosts
    if len(pins) != hosts:
        raise InputError(
            f"api_fingerprint lists {len(pins)} fingerprints and api_host {hosts}."
            " Give one for each host, in the same order."
        )
    return pins


def _words(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [word for item in value for word in _words(item)]
    return [] if value is None else re.findall(r"[^,;\s]+", str(value))
