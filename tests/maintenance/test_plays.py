"""The ways in which people put the roles in a play."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.plugin_utils._play import (
    Play,
    rolling_members,
    window_workers,
)

NODES = {"a.example.com": "pve1", "b.example.com": "pve2"}
A, B = NODES


def play(written, limit=None, **keys):
    hosts = [host for host in written if limit is None or host in limit]
    defaults = {
        "host": hosts[0],
        "patterns": written,
        "alive": hosts,
        "strategy": "linear",
        "serial": False,
        "clusters": ["east", "west"],
        "group": "evenkeel_nodes",
        "nodes": NODES,
        "within_limit": [host for host in NODES if limit is None or host in limit],
        "apis": 0,
    }
    return Play(written=written, hosts=hosts, **{**defaults, **keys})


@pytest.mark.parametrize(
    ("given", "window", "rolling"),
    [
        (play(["localhost"]), ["localhost"], {"pve1": "localhost", "pve2": "localhost"}),
        (play(["localhost"], ["localhost", B]), ["localhost"], {"pve2": "localhost"}),
        (play([A, B]), [A, B], {"pve1": A, "pve2": B}),
        (play(["localhost", A, B]), [A, B], {"pve1": A, "pve2": B}),
        (play(["localhost", A, B], [B]), [B], {"pve2": B}),
        (play(["east", "west"], ["west"]), ["west"], {"pve1": "west", "pve2": "west"}),
    ],
)
def test_who_runs_the_tasks(given, window, rolling):
    assert window_workers(given) == window
    assert {member.node: member.worker for member in rolling_members(given, ["all"])} == rolling


@pytest.mark.parametrize("cast", [window_workers, lambda given: rolling_members(given, [])])
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (play(["localhost", A], ["localhost"]), "--limit"),
        (play([A, B], strategy="ansible.builtin.free"), "strategy linear"),
        (play([A, B], serial=True), "Remove `serial`"),
        (play(["east", A]), "mixes"),
        (play([A, B], apis=2), "one cluster"),
    ],
)
def test_both_roles_refuse(cast, given, cause):
    with pytest.raises(InputError, match=cause):
        cast(given)


@pytest.mark.parametrize(
    ("given", "named", "cause"),
    [
        (play(["localhost"], nodes={}), [], "no group 'evenkeel_nodes'"),
        (play([A, B], alive=[A]), [], "failed earlier"),
        (play([A, B], [A]), ["pve2"], "not among the hosts"),
        (play([A, B], nodes={A: "pve1", B: "pve1"}), [], "both stand for"),
    ],
)
def test_rolling_work_refuses(given, named, cause):
    with pytest.raises(InputError, match=cause):
        rolling_members(given, named)


def test_a_node_is_named_as_proxmox_or_the_inventory_does():
    assert [one.host for one in rolling_members(play([A, B]), ["PVE2", B, A])] == [B, A]
