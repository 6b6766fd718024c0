"""The cluster's certificate authority, and a server certificate for 127.0.0.1."""

from __future__ import annotations

import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from ipaddress import ip_address

# ansible-core requires it, but ansible-test imports every plugin without it.
with suppress(ImportError):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import NameOID

    _PEM = serialization.Encoding.PEM
    _Key = ec.EllipticCurvePrivateKey

ADDRESS = "127.0.0.1"
VALID_FROM = datetime.now(UTC) - timedelta(days=1)
VALID_UNTIL = VALID_FROM + timedelta(days=366)


class Authority:
    """Its keys are made when they are first needed."""

    def __init__(self, *, old_ca: bool) -> None:
        self.old_ca = old_ca

    @cached_property
    def _keys(self) -> tuple[_Key, _Key]:
        return ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    @cached_property
    def root(self) -> x509.Certificate:
        ca_key = self._keys[0]
        root = _builder("evenkeel.pve lab CA", ca_key, ca_key, is_ca=True)
        if not self.old_ca:
            signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
            root = root.add_extension(signs, critical=True)
        return root.sign(ca_key, hashes.SHA256())

    @cached_property
    def server(self) -> x509.Certificate:
        ca_key, key = self._keys
        names = [x509.IPAddress(ip_address(ADDRESS)), x509.DNSName("localhost")]
        return (
            _builder("evenkeel.pve lab", key, ca_key, is_ca=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(ca_key, hashes.SHA256())
        )

    def context(self) -> ssl.SSLContext:
        secret = self._keys[1].private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:
            file.write(secret + pem(self.server))
            file.flush()
            context.load_cert_chain(file.name)
        return context


class Certificates:
    """The API keeps serving the first certificate, so that clients outlive a new cluster CA."""

    def __init__(self, *, old_ca: bool) -> None:
        self.served = self.cluster = Authority(old_ca=old_ca)

    def replace_ca(self) -> None:
        self.cluster = Authority(old_ca=False)


def pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(_PEM)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _builder(subject: str, key: _Key, ca_key: _Key, *, is_ca: bool) -> x509.CertificateBuilder:
    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    issuer = ca_key.public_key()
    return (
        x509.CertificateBuilder()
        .subject_name(named(subject))
        .issuer_name(named("evenkeel.pve lab CA"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer), critical=False)
    )
