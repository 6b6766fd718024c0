"""Whom we trust: a pinned certificate, the given CA, or the machine's own store."""

from __future__ import annotations

import os
import re
import ssl
from pathlib import Path
from typing import Any

from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from .._model.errors import InputError
from .address import Endpoint
from .settings import MAX_CONNECTIONS, Settings


class TrustAdapter(HTTPAdapter):
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__(pool_maxsize=MAX_CONNECTIONS, pool_block=True)
        if settings.validate_certs and not endpoint.fingerprint:
            context = _verifying(settings.ca_path or os.environ.get("REQUESTS_CA_BUNDLE"))
        else:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        self._trust = {
            "ssl_context": context,
            "cert_reqs": context.verify_mode,
            "assert_fingerprint": endpoint.fingerprint,
        }

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        return super().build_connection_pool_key_attributes(*args, **kwargs)[0], self._trust

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The context decides. requests would add the public CAs to it, whatever ca_path says."""


def _verifying(ca_path: str | None) -> ssl.SSLContext:
    try:
        if not ca_path:
            context = ssl.create_default_context()
            context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
        elif Path(ca_path).is_dir():
            context = ssl.create_default_context(capath=ca_path)
        else:
            context = ssl.create_default_context(cafile=ca_path)
    except OSError as error:
        raise InputError(
            f"ca_path: cannot read a certificate from {ca_path} ({error.strerror})."
            " Give the full path of a copy of the cluster's /etc/pve/pve-root-ca.pem."
        ) from None
    # Python 3.13 refuses a CA without keyUsage, as Proxmox made them until 9.1.
    # The chain and the host name are verified all the same.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def distrust(error: Exception) -> str | None:
    """Why the server was not trusted, with the remedy; None if the handshake merely broke off."""
    text = str(error)
    if pins := re.search(r'Fingerprints did not match.*got "([0-9a-f]+)"', text):
        shown = ":".join(re.findall("..", pins[1].upper()))
        return (
            f"its certificate has the fingerprint {shown}, not the one in api_fingerprint."
            " Each node has its own; compare it under System > Certificates"
        )
    if re.search(r"mismatch|doesn't match", text):
        return (
            "its certificate is for another name. Use a name or address that the certificate"
            " lists, or pin it with api_fingerprint"
        )
    if failed := re.search(r"certificate verify failed: ([\w -]+)", text):
        return (
            f"its certificate is not trusted ({failed[1].strip()}). Set ca_path to a copy of the"
            " cluster's /etc/pve/pve-root-ca.pem, or pin the certificate with api_fingerprint"
        )
    if re.search(r"WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", text):
        return "it does not speak HTTPS on that port"
    return None
