"""What the audit says about a reboot by hand."""

import pytest

from support.audited import cluster, found, only


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        (
            None,
            "not set, which means conditional: a reboot of a node shuts its HA guests down, and",
        ),
        ("shutdown_policy=conditional", "is back. A power-off shuts its HA guests down. HA starts"),
        (
            {"shutdown_policy": "freeze"},
            "power-off of a node shuts its HA guests down, and they stay",
        ),
        (
            {"shutdown_policy": "failover"},
            "or power-off of a node shuts its HA guests down. HA starts",
        ),
        ({"shutdown_policy": "migrate"}, "first migrates its HA guests"),
        ({"shutdown_policy": "other"}, "other, which means conditional"),
    ],
)
def test_each_policy_is_explained(setting, said):
    finding = only(cluster(options={"ha": setting} if setting else {}), "shutdown-policy")
    assert finding["severity"] == "info"
    assert said in finding["message"]
    assert ("Shutdown Policy to `migrate`" in finding["remedy"]) != ("migrates" in said)


def test_it_matters_once_ha_runs_a_guest():
    assert not found(cluster(resources=[]), "shutdown-policy")
    assert found(cluster(resources=[]), "shutdown-policy", {"resources": ["all"]})
