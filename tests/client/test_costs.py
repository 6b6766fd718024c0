"""How many requests a policy costs."""

import pytest

from support.clusters import snapshot, vm
from support.modules import run_module

NODES = ["pve1", "pve2", "pve3"]


def policy(guests, text):
    rules = [
        {"name": f"rule-{first}", "type": "node-affinity", "nodes": NODES, "comment": text}
        | {"resources": f"{first}-{first + 4}"}
        for first in range(100, 100 + guests, 5)
    ]
    crs = {"mode": "static", "margin": len(text)}
    return {"crs": crs, "resources": [{"guests": "all", "comment": text}], "rules": rules}


def cost(lab, **options):
    earlier = len(lab.requests())
    result = run_module("ha_policy", lab, **options)
    changed = {(write["kind"], write["name"]) for write in result["writes"]}
    return [request["path"] for request in lab.requests()[earlier:]], len(changed)


@pytest.mark.parametrize("guests", [5, 100])
def test_requests_stay_within_their_budget(start_lab, guests):
    lab = start_lab(snapshot([vm(100 + n, NODES[n % 3]) for n in range(guests)], NODES))
    by_password = {"api_token_id": None, "api_token_secret": None, "api_password": lab.password}
    removal = {"resources": [{"guests": "all", "state": "absent"}]}
    first, second = policy(guests, "first"), policy(guests, "second")
    for wanted, enrolled in ((first, guests), (second, 0), (removal, 0)):
        paths, changed = cost(lab, policy=wanted, **by_password)
        assert changed >= guests + guests // 5
        assert len(paths) <= 2 * changed + enrolled + len(NODES) + 20
        assert sum("/qemu/" in path for path in paths) == enrolled
        assert sum(path.endswith("/version") for path in paths) == len(NODES)

        paths, changed = cost(lab, policy=wanted, **by_password)
        assert changed == 0
        assert len(paths) <= 10
        assert not any(path.endswith("/version") for path in paths)


@pytest.mark.parametrize("change", ["rename", "rotate", "five swaps"])
def test_rules_that_make_way_stay_within_the_budget(start_lab, change):
    lab = start_lab(snapshot([vm(100 + n, NODES[n % 3]) for n in range(20)], NODES))

    def rules(name, member):
        entries = [
            {"name": f"{name}{n}", "nodes": NODES, "resources": 100 + member(n)} for n in range(20)
        ]
        return {"resources": ["all"], "rules": entries}

    cost(lab, policy=rules("old", lambda n: n))
    wanted, objects = {
        "rename": (rules("new", lambda n: n), 40),
        "rotate": (rules("old", lambda n: (n + 1) % 20), 20),
        "five swaps": (rules("old", lambda n: n ^ 1 if n < 10 else n), 10),
    }[change]
    paths, changed = cost(lab, policy=wanted, prune=True)
    assert changed == objects
    assert len(paths) <= 2 * changed + len(NODES) + 20
