"""A certificate authority and a server certificate for 127.0.0.1, made at start-up."""

from __future__ import annotations

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

ADDRESS = "127.0.0.1"
_PEM = serialization.Encoding.PEM
_Key = ec.EllipticCurvePrivateKey


def make_context(ca_path: Path, *, old_ca: bool) -> tuple[ssl.SSLContext, str]:
    """Write the authority's certificate; return the server's context and its fingerprint."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    authority = _builder("evenkeel.pve lab CA", ca_key, ca_key, is_ca=True)
    if not old_ca:
        signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        authority = authority.add_extension(signs, critical=True)
    names = [x509.IPAddress(ip_address(ADDRESS)), x509.DNSName("localhost")]
    server = (
        _builder("evenkeel.pve lab", key, ca_key, is_ca=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    ca_path.write_bytes(authority.sign(ca_key, hashes.SHA256()).public_bytes(_PEM))
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(secret + server.public_bytes(_PEM))
        file.flush()
        context.load_cert_chain(file.name)
    return context, server.fingerprint(hashes.SHA256()).hex(":").upper()


def _builder(subject: str, key: _Key, ca_key: _Key, *, is_ca: bool) -> x509.CertificateBuilder:
    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    now, issuer = datetime.now(UTC), ca_key.public_key()
    return (
        x509.CertificateBuilder()
        .subject_name(named(subject))
        .issuer_name(named("evenkeel.pve lab CA"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer), critical=False)
    )
