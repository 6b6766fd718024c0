"""The policy's JSON Schema.

Keys, their other spellings and the choices come from the parser's own tables. This file adds a
type and a line of help to each key, and refuses to write a schema that leaves one out.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.audit.finding import (
    QUESTION_OF,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy import (
    document,
    parse,
    parse_crs,
    parse_extras,
    parse_ha,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.section import Keys

from .values import DEFINITIONS, Schema, choice, ref, spelled, whole

PATH = Path(__file__).resolve().parents[2] / "schemas" / "policy.schema.json"

Fields = Mapping[str, tuple[Schema, str]]

_TEXT, _FLAG, _COUNT, _GUESTS = map(ref, ("text", "flag", "count", "selectors"))
_SELECTORS = "Ids, ranges, names, tag:T, pool:P, all, or {query: JMESPATH}."
_NARROWING: Fields = {
    "exclude": (_GUESTS, "Guests to leave out."),
    "optional": (_FLAG, "Whether a selector may match nothing."),
}
_SELECTION: Fields = {"guests": (_GUESTS, _SELECTORS), **_NARROWING}

_CRS: Fields = {
    "mode": (choice(parse_crs.MODES), "How the scheduler measures load."),
    "rebalance_on_start": (_FLAG, "Whether HA picks a node each time it starts a guest."),
    "auto_rebalance": (_FLAG, "The balancer's switch."),
    "threshold": (ref("percent"), "The imbalance, in percent, at which the balancer acts."),
    "margin": (ref("percent"), "How much a move must improve the imbalance, in percent."),
    "hold_duration": (ref("rounds"), "How long the imbalance must last, in HA rounds of 10 s."),
    "method": (choice(parse_crs.METHODS), "How the balancer ranks moves."),
    "state": (choice(parse_ha.PRESENCE), "absent restores every default."),
}
_RESOURCE: Fields = {
    **_SELECTION,
    "state": (choice(parse_ha.PRESENCE, parse_ha.HA_STATES), "absent takes the guests out of HA."),
    "ha_state": (choice(parse_ha.HA_STATES), "This starts or stops the guests."),
    "failback": (_FLAG, "Whether a guest returns to its rule's preferred node."),
    "nofailback": (_FLAG, "The opposite of failback."),
    "auto_rebalance": (_FLAG, "false pins the guests against the balancer."),
    "max_restart": (_COUNT, "How often HA tries a failed start again on the same node."),
    "max_relocate": (_COUNT, "How often HA tries another node after that."),
    "comment": (_TEXT, "One line of Latin-1. An empty one clears it."),
}
_RULE: Fields = {
    "name": (_TEXT, "A letter, then letters, digits, - and _."),
    "type": (choice(parse_ha.TYPES), "For a new rule, it follows from whether nodes is given."),
    "affinity": (choice(parse_ha.AFFINITIES), "Together or apart; on those nodes or off them."),
    "resources": (_GUESTS, _SELECTORS),
    **_NARROWING,
    "members": (choice(parse_ha.MEMBERS), "Whether resources is the whole list."),
    "nodes": (ref("nodes"), "[pve1, pve2], or with priorities {pve1: 2, pve2: 1}. Higher wins."),
    "strict": (_FLAG, "Whether the guests may run only on these nodes."),
    "enabled": (_FLAG, "Whether the rule is in force."),
    "disable": (_FLAG, "The opposite of enabled."),
    "comment": (_TEXT, "One line. An empty one clears it."),
    "state": (choice(parse_ha.PRESENCE), "absent removes the rule."),
}
_SPREAD: Fields = {
    "name": (_TEXT, "The spread's name, which its rules carry."),
    **_SELECTION,
    "across": (choice(parse_extras.ACROSS), "What to spread the guests across."),
    "strict": (_FLAG, "Whether a guest may never leave its zone or node."),
}
_PROBE: Fields = {
    **_SELECTION,
    "url": (_TEXT, "An HTTP or HTTPS address. {name}, {vmid} and {node} are filled in."),
    "port": (_COUNT, "A TCP port that must accept a connection."),
    "host": (_TEXT, "The host of that port; {name} by default."),
    "tcp": (_TEXT, "HOST:PORT."),
    "timeout": (ref("seconds"), "How long one attempt may take; 5 s by default."),
}
_ROLLOUT: Fields = {
    "pilot": (_GUESTS, "The guests that the balancer may move first."),
    **_NARROWING,
    "observe": (ref("duration"), "How long to observe, with a unit: 24h."),
    "pilot_observe": (ref("duration"), "How long to observe the pilot, with a unit."),
    "max_migrations_per_hour": (ref("number"), "More than this stops the rollout."),
}
_FAILOVER: Fields = {
    "memory_basis": (choice(get_args(document.MemoryBasis)), "How a guest's memory is counted."),
    "host_reserve": (ref("size"), "Memory kept free on each node: 4G."),
}
_ACCEPT: Fields = {
    "finding": (choice(QUESTION_OF), "The finding's id."),
    "reason": (_TEXT, "Why you accept it."),
    "subjects": (ref("words"), "The guests, nodes or rules for which you do; all by default."),
}


def _mapping(name: str, keys: Keys, fields: Fields, *other_types: str) -> Schema:
    if differing := set(keys.spellings.values()) ^ fields.keys():
        raise ValueError(f"{__file__} and the parser differ in {name}: {sorted(differing)}")
    place = "#" if name == "policy" else f"#/definitions/{name}"
    spellings = {key: [s for s, meant in keys.spellings.items() if meant == key] for key in fields}
    return {
        "type": ["object", "null", "string", *other_types],
        # In draft 7, a description beside $ref is ignored.
        "properties": {
            key: {"description": text, "allOf": [schema]} for key, (schema, text) in fields.items()
        },
        "patternProperties": {
            whole(spelled(words)): {"$ref": f"{place}/properties/{key}"}
            for key, words in spellings.items()
        },
        "additionalProperties": False,
    }


def _entries(name: str) -> Schema:
    """A list of them, or one alone."""
    return {"if": {"type": "array"}, "then": {"items": ref(name)}, "else": ref(name)}


_POLICY: Fields = {
    "crs": (ref("crs"), "The scheduler and its load balancer."),
    "resources": (_entries("resource"), "Guests under HA. Later entries override earlier ones."),
    "rules": (_entries("rule"), "HA affinity rules."),
    "zones": (
        {
            "type": ["object", "null", "string", "array"],
            "additionalProperties": ref("words"),
            "pattern": whole(""),
            "maxItems": 0,
        },
        "Nodes by room or rack. qdevice says where the QDevice stands.",
    ),
    "spread": (_entries("spread"), "Guests to spread evenly."),
    "probes": (_entries("probe"), "How to tell that a guest is healthy."),
    "quiet_hours": (ref("words"), "Periods such as Mon-Fri 08:00-18:00, in the cluster's zone."),
    "rollout": (ref("rollout"), "The pilot and the gates of the rollout."),
    "failover": (ref("failover"), "What the failover check assumes."),
    "never_shutdown": (_GUESTS, f"Guests that no drain may stop. {_SELECTORS}"),
    "accept": (_entries("acceptance"), "Findings that you have decided to live with."),
    "format": (_COUNT, f"The policy's format, which is {document.FORMAT}."),
}


def policy_schema() -> Schema:
    only_blank = {"pattern": whole("")}
    sections = {
        "rule": (parse_ha.RULE_KEYS, _RULE),
        "spread": (parse_extras.SPREAD_KEYS, _SPREAD),
        "probe": (parse_extras.PROBE_KEYS, _PROBE),
        "rollout": (parse_extras.ROLLOUT_KEYS, _ROLLOUT),
        "failover": (parse_extras.FAILOVER_KEYS, _FAILOVER),
        "acceptance": (parse_extras.ACCEPT_KEYS, _ACCEPT),
    }
    resource = _mapping("resource", parse_ha.RESOURCE_KEYS, _RESOURCE, "number", "array")
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by `python3 dev.py docs` from the parser. Do not edit.",
        "title": "evenkeel.pve policy",
        **_mapping("policy", parse.KEYS, _POLICY),
        **only_blank,
        "definitions": {
            "crs": _mapping("crs", parse_crs.KEYS, _CRS),  # or the line from datacenter.cfg
            "resource": {**resource, "items": _GUESTS},  # or only its guests
            **{name: _mapping(name, *one) | only_blank for name, one in sections.items()},
            **DEFINITIONS,
        },
    }


def schema_text() -> str:
    return json.dumps(policy_schema(), indent=1) + "\n"
