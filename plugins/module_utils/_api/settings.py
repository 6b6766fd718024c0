"""The connection options, read and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._model.errors import InputError
from .address import Endpoint, read_endpoints
from .credentials import Credentials, read_credentials

MAX_CONNECTIONS = 8
# Proxmox itself waits 10 s for a lock and 30 s for another node; its answer says more than ours.
DEFAULT_TIMEOUT = 40
DEFAULT_RETRY_TIMEOUT = 60


@dataclass(frozen=True)
class Settings:
    endpoints: Sequence[Endpoint]
    credentials: Credentials
    ca_path: str | None
    validate_certs: bool
    timeout: int
    retry_timeout: int


def read_settings(params: Mapping[str, Any]) -> Settings:
    problems = []
    try:
        endpoints = read_endpoints(
            params["api_host"], params["api_port"], params["api_fingerprint"]
        )
    except InputError as error:
        problems += error.problems
    try:
        credentials = read_credentials(params)
    except InputError as error:
        problems += error.problems
    for key, least in (("api_timeout", 1), ("api_retry_timeout", 0)):
        if params[key] < least:
            problems.append(f"{key}: expected {least} or more seconds, got {params[key]}.")
    if problems:
        raise InputError(problems)
    return Settings(
        endpoints,
        credentials,
        params["ca_path"],
        params["validate_certs"],
        params["api_timeout"],
        params["api_retry_timeout"],
    )
