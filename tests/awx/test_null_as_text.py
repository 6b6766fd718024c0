"""Jinja writes null into text as `None`."""

from unittest.mock import Mock

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.options import Options
from ansible_collections.evenkeel.pve.plugins.modules import rebalance
from support.clusters import snapshot, vm
from support.direct_lab import DirectLab
from support.modules import run_module

POLICY = {"policy": {"resources": ["all"]}}
CONNECTION = "api_timeout api_retry_timeout"
CASES = {
    "policy_apply": (POLICY, "prune allow_restarts max_moves balancer_on fail_on_drift"),
    "rollout_step": (POLICY, "wait require_done tune balancer_on max_moves timeout upgrade"),
    "cluster_audit": ({}, "tune save_snapshot"),
    "ha_wait": ({}, "timeout"),
    "rebalance": ({}, "target max_moves protect_failover quiet_period"),
}
RUN_SETTINGS = {"EVENKEEL_LOCK_TIMEOUT": "None", "EVENKEEL_SAME_CLUSTER": "None"}


@pytest.mark.parametrize("name", CASES)
def test_it_is_the_default_of_a_flag_a_number_and_a_duration(name):
    needed, options = CASES[name]

    def outcome(**answers):
        with DirectLab(snapshot([vm(100, "pve1")])) as lab:
            result = run_module(name, lab, check=True, **needed, **answers)
        return result["changed"], result.get("writes"), result["warnings"]

    answers = dict.fromkeys(f"{options} {CONNECTION}".split(), "None")
    assert outcome(env=RUN_SETTINGS, **answers) == outcome()


def test_it_does_not_switch_the_quiet_period_off(monkeypatch):
    timings = []
    monkeypatch.setattr(rebalance, "Rebalancing", lambda *args: timings.append(args[-1]) or Mock())
    for answer in (None, "None", "0s"):
        run_module("rebalance", None, quiet_period=answer)
    assert timings[0] == timings[1] != timings[2]


def test_it_never_stands_for_all_nodes_or_for_a_reboot():
    options = Options({"nodes": "None", "reboot": "None"})
    assert options.words("nodes") == ["None"]
    with pytest.raises(InputError):
        options.choice("reboot", "if_needed", ("if_needed", "never"))
