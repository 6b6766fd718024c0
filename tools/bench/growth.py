"""Ten times the job may cost at most twelve times as much CPU time."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ansible_collections.evenkeel.pve.plugins.filter.audit import audit
from ansible_collections.evenkeel.pve.plugins.filter.forecast import forecast
from ansible_collections.evenkeel.pve.plugins.filter.plan_moves import plan_moves
from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError

from .clusters import Row, big_snapshot
from .timing import grows_within

NODES, GUESTS, TIMES, MOST = 16, 500, 10, 12
MOVES = 3  # the same at both sizes, or the job would grow a hundredfold

Job = tuple[Row, Mapping[str, Any] | None]  # a snapshot and a policy


def run() -> bool:
    filters: Mapping[str, Callable[..., object]] = {
        "audit": audit,
        "forecast": partial(forecast, max_moves=MOVES),
        "plan_moves": partial(plan_moves, target=0, max_moves=MOVES),
    }
    jobs: Mapping[str, Callable[[int], Job]] = {
        "200 and 2,000 rules": _stored_rules,
        "as many in a policy": _declared_rules,
        "166 and 1,666 pairs": _pairs,
        "groups of 20 and 200": _large_groups,
    }
    met = [_compare("15 and 150 unknown names", _refusal, _unknown_names)]
    for label, job in jobs.items():
        met += [_compare(f"{name}, {label}", work, job) for name, work in filters.items()]
    return all(met)


def _compare(label: str, work: Callable[..., object], job: Callable[[int], Job]) -> bool:
    small, large = (partial(work, *job(guests)) for guests in (GUESTS, TIMES * GUESTS))
    gc.collect()
    return grows_within(label, small, large, MOST)


def _refusal(snapshot: Row, policy: Mapping[str, Any]) -> None:
    try:
        forecast(snapshot, policy)
    except InputError as error:
        if "Did you mean" in str(error):
            return
    raise RuntimeError("The names must be refused with a hint, or there is less to time.")


def _plain(guests: int) -> tuple[Row, list[Row]]:
    """A cluster without rules whose balancer is at rest, and its running HA VMs node by node."""
    snapshot = big_snapshot(NODES, guests, crs={"ha-auto-rebalance-margin": 10})
    snapshot["rules"] = []
    enrolled = {resource["sid"] for resource in snapshot["resources"]}
    vms = [g for g in snapshot["guests"] if g["mem"] and f"vm:{g['vmid']}" in enrolled]
    return snapshot, sorted(vms, key=lambda guest: guest["node"])


def _unknown_names(guests: int) -> Job:
    snapshot, vms = _plain(guests)
    names = [f"{guest['name']}x" for guest in vms[: guests * 3 // 100]]
    return snapshot, {"resources": [{"guests": names}]}


def _rules(guests: int) -> tuple[Row, list[tuple[list[Row], Row]]]:
    """Two rules for every five guests, all obeyed: pairs together, pairs apart and node rules."""
    snapshot, vms = _plain(guests)
    names = [node["node"] for node in snapshot["nodes"]]
    rules: list[tuple[list[Row], Row]] = []
    while len(rules) < guests * 2 // 5:
        first = vms.pop()
        if len(rules) % 2:
            nodes = dict.fromkeys([first["node"], *names[len(rules) % 13 :][:3]])
            rules.append(([first], {"type": "node-affinity", "nodes": ",".join(nodes)}))
        else:
            pair = [first, vms.pop(-1 if len(rules) % 4 else 0)]
            affinity = "positive" if first["node"] == pair[1]["node"] else "negative"
            rules.append((pair, {"type": "resource-affinity", "affinity": affinity}))
    return snapshot, rules


def _stored_rules(guests: int) -> Job:
    snapshot, rules = _rules(guests)
    rows = [_row(number, members, keys) for number, (members, keys) in enumerate(rules)]
    return snapshot | {"rules": rows}, None


def _declared_rules(guests: int) -> Job:
    snapshot, rules = _rules(guests)
    entries = [
        {"name": f"rule-{number}", "resources": [guest["name"] for guest in members], **keys}
        for number, (members, keys) in enumerate(rules)
    ]
    return snapshot, {"rules": entries}


def _pairs(guests: int) -> Job:
    """Two guests in three are kept with another, and HA has to bring every tenth pair together."""
    snapshot, vms = _plain(guests)
    pairs = [[vms.pop(), vms.pop(-1 if n % 10 else 0)] for n in range(guests // 3)]
    keys = {"type": "resource-affinity", "affinity": "positive"}
    return snapshot | {"rules": [_row(n, pair, keys) for n, pair in enumerate(pairs)]}, None


def _large_groups(guests: int) -> Job:
    """On each of eight nodes a group: one rule, or a chain of pairs that Proxmox merges."""
    snapshot, vms = _plain(guests)
    by_node = [[g for g in vms if g["node"] == node["node"]] for node in snapshot["nodes"]]
    sets: list[list[Row]] = []
    for number, here in enumerate(sorted(by_node, key=len)[-8:]):
        group = sorted(here[: guests // 25], key=lambda guest: str(guest["vmid"]))
        sets += [group[n : n + 2] for n in range(len(group) - 1)] if number % 2 else [group]
    keys = {"type": "resource-affinity", "affinity": "positive"}
    return snapshot | {"rules": [_row(n, members, keys) for n, members in enumerate(sets)]}, None


def _row(number: int, members: list[Row], keys: Row) -> Row:
    resources = ",".join(f"vm:{guest['vmid']}" for guest in members)
    return {"rule": f"rule-{number}", "resources": resources, **keys}
