"""A JMESPath query has a number of steps for each guest, whatever would make it grow."""

import pytest

from ansible_collections.evenkeel.pve.plugins.module_utils._model.errors import InputError
from ansible_collections.evenkeel.pve.plugins.module_utils._model.snapshot import parse_snapshot
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.parse import parse_policy
from ansible_collections.evenkeel.pve.plugins.module_utils._policy.selectors import select
from support.clusters import snapshot, vm

CLUSTER = parse_snapshot(snapshot([vm(100 + n, "pve1", name=f"g{n}") for n in range(300)]))


def selected(query):
    (entry,) = parse_policy({"resources": [{"guests": {"query": query}}]}).resources
    return select(CLUSTER, entry.selection)


@pytest.mark.parametrize(
    "query",
    [
        "@" + " | [@, @][]" * 60,
        "@" + " | [@, @]" * 60 + " | to_string(@)",
        "@" + " | {a: @, b: @}" * 60 + " | a == b",
        "[0]" + " | to_string([@])" * 60,
        "[0].name" + " | join(@, [@, @])" * 60,
        "[0].name" + " | [join(@, ['a', 'b', 'c'])][0]" * 60,
        "[?" + "`[1,2,3,4,5,6,7,8,9]`[?" * 12 + "`false`" + "]" * 13,
        "join(join('', [].to_string(@)), [].name)",
    ],
    ids=range(8),
)
def test_one_that_multiplies_its_work_is_refused(query):
    with pytest.raises(InputError, match="limit of 250 steps for each guest"):
        selected(query)


@pytest.mark.parametrize(
    "query",
    [
        "[?" + " || ".join(f"name == 'g{n}'" for n in range(30)) + "] | [:2]",
        "sort_by([?status == 'running'], &vmid)[:2].{sid: sid, size: maxmem}",
        "[[?name == 'g0'], [?join('/', [node, name]) == 'pve1/g1']][].sid",
        f"[?contains(`{[100, 101, *range(1000, 3000)]}`, vmid)]",
    ],
    ids=range(4),
)
def test_a_long_or_intricate_one_is_not(query):
    assert selected(query) == ["vm:100", "vm:101"]
