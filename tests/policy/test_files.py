"""Policy files as editors really save them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import (
    EvenkeelError,
    InputError,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.source import decode, load_text
from support.policies import ALL_ENROLLED, cluster, wanted

TEXT = "crs:\n  threshold: 20\nrules:\n  - name: r1\n    comment: Zürich 🙂\n"
DATA = {"crs": {"threshold": 20}, "rules": [{"name": "r1", "comment": "Zürich 🙂"}]}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [TEXT, json.dumps(DATA, indent="\t")], ids=["yaml", "json"])
def test_encodings_and_line_endings(text, encoding, newline):
    assert load_text(decode(text.replace("\n", newline).encode(encoding))) == DATA


def test_a_legacy_encoding_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"line 2: .* Save the file as UTF-8"):
        decode("crs: {}\n# Zürich".encode("cp1252"))


@pytest.mark.parametrize("text", ["030", "22:00", "100:2", "9.10", "no", "1e3", "2026-01-01"])
def test_what_yaml_would_misread_stays_as_typed(text):
    assert load_text(f"key: {text}") == {"key": text}


def test_anchors_and_merges_work():
    data = load_text("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}")
    assert data["b"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("crs:\n  margin: 5\n  margin: 6", "line 3: 'margin' is given twice, first on line 2"),
        ('{"crs": {},\n"crs": {}}', "line 2: 'crs' is given twice"),
        ("crs:\n\tmode: static", "Indent with spaces"),
        ("crs: {}\n---\nrules: []", "a second document"),
        ("crs: !!python/object:os.system x", "takes no tag"),
        ("resources: [{guests: [*-db]}]", "put it in quotes"),
        ("crs: {{ mode }}", "braces in quotes"),
        ("```yaml\ncrs: static\n```", "Markdown fence"),
        ("crs:\n  mode:\xa0static\n  margin: 5", "no-break space"),
        ("a: \x00", "not a text file"),
        ("a: &a [*a]", "no finished anchor"),
        pytest.param(BOMB, "limit of 1,000,000 values", id="bomb"),
        pytest.param("[" * 100_000, "nest", id="deep"),
    ],
)
def test_refused_text(text, told):
    with pytest.raises(InputError) as caught:
        load_text(text)
    assert told in str(caught.value)


def test_data_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(InputError, match="nested deeper"):
        parse_policy({"resources": endless})


VOCABULARY = """
crs resources rules zones spread probes quiet_hours rollout accept guests exclude name nodes type
affinity members state query url port pilot mode threshold comment optional all 100 db-1 pve1 apart
add remove absent node-affinity tag:db yes
"""
WORDS = st.sampled_from(VOCABULARY.split())
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=120)
@given(st.dictionaries(WORDS, ANYTHING, max_size=3))
def test_any_data_gives_a_state_or_a_message(data):
    have = cluster(resources=ALL_ENROLLED)
    try:
        assert wanted(have, data).guests == have.guests
    except EvenkeelError as error:
        assert str(error)  # noqa: PT017
