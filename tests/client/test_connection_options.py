"""Hosts and credentials as people type them."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._api.address import read_endpoints
from ansible_collections.evenkeel.pve.plugins.module_utils._api.credentials import (
    Password,
    Token,
    read_credentials,
    secrets_in,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError

SECRET = "0b9f6c1e-52aa-4c57-9d0e-7f3a1b2c4d5e"
PIN = "ab" * 32


@pytest.mark.parametrize(
    ("host", "port", "bases"),
    [
        ("pve1", None, ["pve1:8006"]),
        (" PVE1.example.com\n", 8007, ["pve1.example.com:8007"]),
        ("pve1:443", None, ["pve1:443"]),
        ("pve1:8006", 8006, ["pve1:8006"]),
        ("[fc00::1]:443", None, ["[fc00::1]:443"]),
        ("[fc00::1]", None, ["[fc00::1]:8006"]),
        ("fc00::1", None, ["[fc00::1]:8006"]),
        ("https://pve1:8006/", None, ["pve1:8006"]),
        ("https://pve1.example.com:8006/api2/json", None, ["pve1.example.com:8006"]),
        ("https://pve1:8006/#v1:0:18:4:::::::", None, ["pve1:8006"]),
        ("https://proxy/pve/api2/json/", None, ["proxy:443/pve"]),
        ("https://pve1", 8006, ["pve1:8006"]),
        ("a,b, c", None, ["a:8006", "b:8006", "c:8006"]),
        (["a:443", "b"], 8007, ["a:443", "b:8007"]),
    ],
)
def test_host_spellings(host, port, bases):
    urls = [endpoint.url for endpoint in read_endpoints(host, port, None)]
    assert urls == [f"https://{base}/api2/json" for base in bases]


@pytest.mark.parametrize(
    ("host", "port", "pins", "cause"),
    [
        ("http://pve1:8006", None, None, "only HTTPS"),
        ("pve1:443", 8006, None, "Give the port once"),
        ("pve1:99999", None, None, "cannot read"),
        ("pve1:web", None, None, "cannot read"),
        ("[fc00::1", None, None, "cannot read"),
        ("https://", None, None, "cannot read"),
        ("pve1", 0, None, "not a port"),
        ([""], None, None, "PROXMOX_HOST"),
        ("https://root:hunter2@pve1", None, None, "use api_user"),
        ("pve1", None, "AB:CD", "SHA-256"),
        ("pve1", None, "sha256:", "SHA-256"),
        ("a,b,c", None, [PIN, PIN], "one for each host"),
    ],
)
def test_unusable_hosts(host, port, pins, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_endpoints(host, port, pins)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("label", ["", "sha256 Fingerprint=", "SHA256:"])
def test_fingerprint_spellings(label):
    endpoints = read_endpoints("a,b", None, label + ":".join(["AB"] * 32))
    assert [endpoint.fingerprint for endpoint in endpoints] == [PIN, PIN]


def credentials(user, token_id, secret):
    return {"api_user": user, "api_token_id": token_id, "api_token_secret": secret}


@pytest.mark.parametrize(
    "fields",
    [
        ("ops@pve", "ci", SECRET),
        (None, "ops@pve!ci", SECRET),
        ("ops@pve", "ops@pve!ci", f"{SECRET}\n"),
        ("ops@pve!ci", None, SECRET),
        ("ops@pve!ci", "ci", SECRET),
        (None, f"ops@pve!ci={SECRET}", None),
        (None, f"ops@pve!ci:{SECRET}", SECRET),
        (None, f"PVEAPIToken=ops@pve!ci={SECRET}", None),
        (None, None, f"PVEAPIToken=ops@pve!ci={SECRET}"),
        (f"ops@pve!ci={SECRET}", None, None),
    ],
)
def test_token_spellings(fields):
    assert read_credentials(credentials(*fields)) == Token("ops@pve", "ci", SECRET)
    assert SECRET in secrets_in(credentials(*fields))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (("root@pam", "ops@pve!ci", SECRET), "ops@pve and root@pam"),
        ((None, "ci", SECRET), "user is missing"),
        (("ops", "ci", SECRET), "realm"),
        (("ops@pve", "ops@pve!ops@pve!ci", SECRET), "more than one '!'"),
        (("ops@pve", SECRET, "ci"), "belongs in api_token_secret"),
        (("ops@pve", None, SECRET), "api_token_id"),
        (("ops@pve", "ci", None), "api_token_secret"),
        (("ops@pve", "ci", f"{SECRET}\nX-Other 1"), "stray characters"),
        ((None, f"ops@pve!ci={SECRET}", "other"), "different token secrets"),
        ((None, None, None), "No credentials"),
    ],
)
def test_unusable_credentials(fields, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_credentials(credentials(*fields))
    assert SECRET not in str(refusal.value)


def test_a_password_keeps_its_spaces_and_stays_out_of_its_repr():
    login = read_credentials({"api_user": "ops@pve", "api_password": " two words \n"})
    assert login == Password("ops@pve", " two words ")
    assert "words" not in repr(login)
