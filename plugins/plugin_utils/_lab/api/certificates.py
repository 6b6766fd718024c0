"""A node's certificates, which any login may list."""

from __future__ import annotations

from contextlib import suppress

from ....module_utils._model.cluster import Row
from ..certificates import VALID_FROM, VALID_UNTIL, fingerprint, pem
from .routing import Call, Route

with suppress(ImportError):  # ansible-test imports every plugin without it
    from cryptography import x509


def _described(filename: str, certificate: x509.Certificate) -> Row:
    names = [
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    ]
    return {
        "filename": filename,
        "fingerprint": fingerprint(certificate),
        "subject": f"/{certificate.subject.rfc4514_string()}",
        "issuer": f"/{certificate.issuer.rfc4514_string()}",
        "notbefore": int(VALID_FROM.timestamp()),
        "notafter": int(VALID_UNTIL.timestamp()),
        "san": names,
        "pem": pem(certificate).decode(),
        "public-key-type": "id-ecPublicKey",
        "public-key-bits": 256,
    }


def _info(call: Call) -> list[Row]:
    own, served = call.lab.certificates.cluster, call.lab.certificates.served
    files = {"pve-root-ca.pem": own.root, "pve-ssl.pem": own.server}
    if served is not own:
        files["pveproxy-ssl.pem"] = served.server
    return [_described(*file) for file in files.items()]


ROUTES = [Route("GET /nodes/{node}/certificates/info", _info)]
