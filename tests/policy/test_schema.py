"""The JSON Schema takes what the parser takes, and refuses a misspelt key."""

import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.mapping import as_mapping
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import draft_policy
from support.collection import ROOT
from tools.schema import policy as generator

SCHEMA = json.loads(generator.PATH.read_text())
VALIDATOR = Draft7Validator(SCHEMA)
IN_THE_MANUAL = re.compile(r"<!-- example: policy -->\n *```yaml\n(.*?)```", re.S)
POLICIES = [
    *(
        text
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        for text in IN_THE_MANUAL.findall(page.read_text())
    ),
    *(
        path.read_text()
        for pattern in (
            "playbooks/files/*policy.yml",
            "tests/**/policy.yml",
            "../shared/sites/*.yml",
        )
        for path in sorted(ROOT.glob(pattern))
    ),
]
# By definition: where it stands in a policy, and the keys that it needs.
SECTIONS = {
    "crs": ("crs", {}),
    "resource": ("resources", {"guests": 100}),
    "rule": ("rules", {"name": "r1", "resources": 100}),
    "spread": ("spread", {"name": "web", "guests": 100, "across": "nodes"}),
    "probe": ("probes", {"guests": 100, "port": 22}),
    "rollout": ("rollout", {"pilot": 100}),
    "failover": ("failover", {}),
    "acceptance": ("accept", {"finding": "no-quorum", "reason": "why"}),
}
VALUES = [
    *(None, "", " ", True, False, 0, 1, 6, 6.0, 22, 2.5, 100, [], {}),
    *("Yes", " off ", "ENABLED", "1", "+6", "6.", ".5", "20 %", "0.3%", "6 Rounds", "60s", "0"),
    *("1h 30m", "2 Days", "4 GiB", "512m", "Dynamic Load", "static\u2013load", "brute-force"),
    *("Absent", "running", "Node Affinity", "keep_separate", "ADD", "Node", "used", "No Quorum"),
    *("all", "vm:100, 101", [100, ["db-1", None]], {"Tags": ["a", "b"]}, [{"vm": 100}, "tag:a"]),
    *({"query": "[?maxcpu > `1`]"}, {"pve1": 2, "pve2": "1", "pve3:2": None}, [{"pve1": 2}, "b"]),
    *("https://{name}/", "db:5432", "ha=static", "Mon-Fri 08:00-18:00", ["Sat,Sun"], {"a": ["b"]}),
]


def keys_of(name):
    return list((SCHEMA["definitions"][name] if name else SCHEMA)["properties"])


def with_key(name, key, value, typed=None):
    section, needed = SECTIONS.get(name, (None, {}))
    alone = {"url": "port", "tcp": "port"}.get(key, key)
    entry = {k: v for k, v in needed.items() if k != alone} | {typed or key: value}
    return {section: entry} if section else entry


def parses(policy):
    try:
        return not draft_policy(policy).mistakes
    except InputError:
        return False


def test_the_shipped_schema_is_current_and_well_formed():
    assert generator.policy_schema() == SCHEMA, "run `python3 dev.py docs`"
    Draft7Validator.check_schema(SCHEMA)


def test_a_key_that_only_the_parser_knows_stops_the_generator(monkeypatch):
    monkeypatch.setitem(generator.parse.KEYS.spellings, "novel", "novel")
    with pytest.raises(ValueError, match="novel"):
        generator.policy_schema()


def test_every_example_validates_however_its_yaml_is_read():
    assert len(POLICIES) > 6
    for text in POLICIES:
        VALIDATOR.validate(yaml.safe_load(text))
        VALIDATOR.validate(as_mapping(text))


@pytest.mark.parametrize("name", ["", *SECTIONS])
def test_what_the_parser_takes_validates(name):
    for key in keys_of(name):
        taken = [value for value in VALUES if parses(with_key(name, key, value))]
        assert taken, key
        refused = [value for value in taken if not VALIDATOR.is_valid(with_key(name, key, value))]
        # The parser leaves a finding's id to the audit.
        assert refused == [] or (key == "finding" and "No Quorum" not in refused), key
        for typed in (key.upper(), key.title().replace("_", "-"), f" {key.replace('_', ' ')}"):
            policy = with_key(name, key, taken[-1] if key != "finding" else "no-quorum", typed)
            assert parses(policy)
            VALIDATOR.validate(policy)


@pytest.mark.parametrize(
    "policy",
    [
        {"crs": {"ha": "static", "ha-auto-rebalance-threshold": "20"}},
        {
            "resources": [
                100,
                "tag:a",
                [101, {"pool": "b"}],
                None,
                {"sid": "vm:102", "hastate": "stopped"},
            ]
        },
        {
            "rules": [
                {"rule": "r1", "guests": 100, "nodes": "a:2,b", "restricted": 1, "disabled": 0}
            ]
        },
    ],
)
def test_proxmoxs_own_spellings_validate(policy):
    assert parses(policy)
    VALIDATOR.validate(policy)


@pytest.mark.parametrize("name", ["", *SECTIONS])
def test_a_misspelt_key_does_not(name):
    for key in keys_of(name):
        for typed in (f"{key}x", f"x{key}", key[0] + key[2:]):
            policy = with_key(name, key, None, typed)
            in_a_list = {section: [entry] for section, entry in policy.items()}
            assert not VALIDATOR.is_valid(policy), policy
            assert not VALIDATOR.is_valid(in_a_list), in_a_list


@pytest.mark.parametrize(
    "policy",
    [
        {"crs": {"mode": "dynamik"}},
        {"crs": {"Threshold": 101}},
        {"crs": {"auto_rebalance": "maybe"}},
        {"resources": [{"guests": [{"tga": "prod"}]}]},
        {"resources": [{"guests": 100, "max_restart": 1.5}]},
        {"rules": ["r1"]},
        {"rollout": {"observe": 24}},
        {"failover": {"host_reserve": 4}},
        {"zones": ["pve1"]},
    ],
    ids=str,
)
def test_neither_takes_a_wrong_value(policy):
    assert not parses(policy)
    assert not VALIDATOR.is_valid(policy)
