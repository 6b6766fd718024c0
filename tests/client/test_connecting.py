"""Trust, login and fail-over, against the lab."""

import json
import socket
import ssl

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._api import login
from ansible_collections.evenkeel.pve.plugins.module_utils._api.credentials import Password
from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import LoginError
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.cluster import (
    read_cluster,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read.lists import (
    cluster_time,
)
from support.modules import open_session, run_module

BY_PASSWORD = {"api_token_id": None, "api_token_secret": None}


def test_variables_alone_connect_and_empty_ones_are_unset(lab):
    env = {**lab.env, "PROXMOX_VALIDATE_CERTS": "", "PROXMOX_PASSWORD": "", "PROXMOX_TIMEOUT": ""}
    result = run_module("cluster_info", None, env=env, api_port="", api_host="")
    assert len(result["snapshot"]["nodes"]) == 3


def test_a_url_and_a_pasted_token_connect_and_the_secret_is_masked(lab):
    given = lab.options
    name = given["api_token_id"].rpartition("!")[2]
    result = run_module(
        "cluster_info",
        None,
        api_host=f"https://{given['api_host']}:{given['api_port']}/api2/json",
        api_token_id=f"{given['api_user']}!{name}={given['api_token_secret']}",
        ca_path=given["ca_path"],
    )
    assert result["snapshot"]["guests"]
    assert given["api_token_secret"] not in json.dumps(result)


@pytest.mark.parametrize("mistake", [{"colour": 1}, {"api_host": "http://x"}, {}])
def test_no_failure_shows_a_secret_pasted_into_the_id(lab, mistake):
    pasted = {"api_user": None, "api_token_id": "ops@pve!ci=hunter2", "api_token_secret": None}
    result = run_module("cluster_info", lab, fails=True, **pasted, **mistake)
    assert "hunter2" not in json.dumps(result)


def test_a_wrong_token_is_named_and_not_tried_again(lab):
    result = run_module("cluster_info", lab, fails=True, api_token_secret="hunter2")
    assert "refused the token" in result["msg"]
    assert len(lab.requests()) == 1


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_an_unknown_ca_is_refused_before_the_token_is_sent(lab, start_small):
    for ca_path in (None, start_small().options["ca_path"]):
        message = run_module("cluster_info", lab, fails=True, ca_path=ca_path)["msg"]
        assert "pve-root-ca.pem" in message
        assert "validate_certs" not in message
    assert not lab.requests()
    assert run_module("cluster_info", lab, ca_path=None, validate_certs="false")["snapshot"]


def test_the_right_ca_does_not_vouch_for_another_name(lab, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _name, *rest: resolve("127.0.0.1", *rest))
    elsewhere = {"api_host": "other.invalid", "env": {"no_proxy": "*"}}
    assert "for another name" in run_module("cluster_info", lab, fails=True, **elsewhere)["msg"]
    assert not lab.requests()
    run_module("cluster_info", lab, api_fingerprint=lab.fingerprint, **elsewhere)


def test_a_missing_ca_file_is_named(lab, tmp_path):
    message = run_module("cluster_info", lab, fails=True, ca_path=tmp_path / "ca.pem")["msg"]
    assert message.startswith(f"ca_path: cannot read a certificate from {tmp_path}")


def test_an_older_ca_is_accepted_where_python_verifies_strictly(start_small, monkeypatch):
    lab = start_small(lab={"old_ca": True})
    usual = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    address = (lab.options["api_host"], int(lab.options["api_port"]))
    strict = as_in_python_3_13(cafile=lab.options["ca_path"])
    with pytest.raises(ssl.SSLCertVerificationError), socket.create_connection(address) as plain:
        strict.wrap_socket(plain, server_hostname=address[0])
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    assert run_module("cluster_info", lab)["snapshot"]


@pytest.mark.parametrize("validate_certs", [True, False])
def test_a_pin_admits_only_its_certificate(lab, validate_certs):
    trust = {"ca_path": None, "validate_certs": validate_certs}
    result = run_module("cluster_info", lab, fails=True, api_fingerprint="ab" * 32, **trust)
    assert lab.fingerprint.upper() in result["msg"]
    assert not lab.requests()
    by_password = {**BY_PASSWORD, "api_password": lab.password}
    run_module("cluster_info", lab, api_fingerprint=lab.fingerprint, **trust, **by_password)


def test_a_password_login_outlives_its_ticket(lab, monkeypatch):
    session = open_session(lab, api_password=lab.password, **BY_PASSWORD)

    def logins_after_a_write():
        session.client.put("cluster", "options", crs="ha=static")
        return sum(request["path"].endswith("/access/ticket") for request in lab.requests())

    assert [logins_after_a_write(), logins_after_a_write()] == [1, 1]
    lab.event("tickets-expire")
    assert logins_after_a_write() == 2
    monkeypatch.setattr(login, "RENEW_SECONDS", -1)
    assert logins_after_a_write() == 3


def test_a_wrong_password_is_tried_once(lab):
    result = run_module("cluster_info", lab, fails=True, api_password="hunter2", **BY_PASSWORD)
    assert "refused the login" in result["msg"]
    assert "hunter2" not in json.dumps(result)
    assert len(lab.requests()) == 1


def hosts_of(lab):
    return {"api_host": list(lab.hosts.values()), "api_port": None}


def test_the_next_host_takes_over_in_mid_session(lab):
    session = open_session(lab, **hosts_of(lab))
    read_cluster(session)
    lab.event("node-down pve1")
    assert cluster_time(session)
    assert read_cluster(session).nodes["pve1"].status == "offline"
    assert session.said == [f"Failing over to {lab.hosts['pve2']}."]


def test_a_host_without_quorum_is_passed_over(lab):
    lab.event("partition pve1")
    alone = {"api_host": lab.hosts["pve1"], "api_port": None}
    assert "no quorum" in run_module("crs", lab, fails=True, mode="static", **alone)["msg"]
    assert not lab.writes()
    assert run_module("crs", lab, mode="static", **hosts_of(lab))["changed"]


def test_when_no_host_answers_each_is_named(lab):
    lab.event("api-down")
    result = run_module("cluster_info", lab, fails=True, api_retry_timeout=0, **hosts_of(lab))
    assert all(host in result["msg"] for host in lab.hosts.values())


@pytest.mark.parametrize(
    ("granted", "missing"),
    [
        ([], ["Sys.Audit on /", "VM.Audit on /vms", "Pool.Audit on /pool"]),
        (["Sys.Audit", "Pool.Audit", "VM.Audit@/pool/web"], ["VM.Audit on /vms"]),
        (["Sys.Modify", "VM.Audit", "Pool.Audit"], ["Sys.Audit on /"]),
    ],
)
def test_a_weak_token_never_sees_an_empty_cluster(lab, granted, missing):
    token = lab.token(granted)
    for module, options in (("cluster_info", {}), ("crs", {"margin": 15}), ("ha_wait", {})):
        result = run_module(module, lab, fails=True, **token, **options)
        assert result["missing_privileges"] == missing
    assert not lab.writes()


def test_a_missing_write_privilege_stops_before_the_first_write(lab):
    token = lab.token(["Sys.Audit", "VM.Audit", "Pool.Audit", "Sys.Console"])
    policy = {"crs": {"mode": "static"}, "resources": [{"guests": [106]}]}
    result = run_module("ha_policy", lab, fails=True, policy=policy, **token)
    assert result["missing_privileges"] == ["Sys.Modify on /"]
    assert not lab.writes()
    assert run_module("ha_policy", lab, check=True, policy=policy, **token)["changed"]


def test_a_second_factor_answers_the_challenge():
    def post(params):
        if "tfa-challenge" not in params:
            return {"ticket": "half", "NeedTFA": 1}
        assert (params["tfa-challenge"], params["password"]) == ("half", "totp:123456")
        return {"ticket": "whole", "CSRFPreventionToken": "csrf"}

    headers = login.Login(Password("ops@pve", "hunter2", "123456")).headers(post)
    assert headers == {"Cookie": "PVEAuthCookie=whole", "CSRFPreventionToken": "csrf"}
    with pytest.raises(LoginError, match="api_otp"):
        login.Login(Password("ops@pve", "hunter2")).headers(post)
